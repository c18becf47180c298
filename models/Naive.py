"""The baseline that repeats the last value: a season of one step."""

from ssmcast.contract import ModelConfig
from ssmcast.models import SeasonalNaive


class Model(SeasonalNaive.Model):
    def __init__(self, configs: ModelConfig) -> None:
        super().__init__(configs)
        self.lookback = 1
