"""Every config key, with its type, range and default."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ssmcast.config.protocols import PROTOCOLS, Protocol
from ssmcast.limits import MAX_HORIZON, MAX_LOOKBACK
from ssmcast.validation import parse, plain, strict

PINBALL = "pinball"

Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, lt=1)]
Lookback = Annotated[int, Field(ge=1, le=MAX_LOOKBACK)]
Horizon = Annotated[int, Field(ge=1, le=MAX_HORIZON)]
Level = Annotated[float, Field(ge=1, le=99.5)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
TaskName = Literal["long_term_forecast", "short_term_forecast", "zero_shot_forecast", "rolling_forecast"]
Embed = Literal["timeF", "fixed", "learned", "none"]
Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]


@strict
@dataclass
class DataConfig:
    name: str = "demo"
    root: str | None = None  # the data folder
    path: str | None = None  # any table; takes the place of `files`
    files: dict[str, str | None] = field(default_factory=dict)  # a preset's files and their SHA-256
    mirrors: list[str] = field(default_factory=list)  # where they are downloaded, tried in order
    shape: tuple[Count, Count] | None = None  # rows and columns, to know a preset's file without a checksum
    format: Literal["table", "m4", "matrix"] = "table"
    read: dict[str, Any] = field(default_factory=dict)  # overrides of the reader's conclusions
    repair: bool = True  # false takes the rows as they are, as published scores do
    target: Names = field(default_factory=list)  # for S and MS; by default OT, or else the last column
    future: Names = field(default_factory=list)  # columns that are known ahead
    # Train, validation and test: shares of each series, or numbers of rows.
    split: tuple[Rate, Rate, Rate] = (0.7, 0.1, 0.2)
    separate_splits: bool = False  # no look-back reaches into the split before, as in PEMS's protocol
    usual_horizons: tuple[Horizon, ...] = (96, 192, 336, 720)  # those that papers take the mean over
    min_history: Count | None = None  # the fewest rows that a model forecasts from; by default the task's
    season: Count | None = None  # what SeasonalNaive repeats; by default from the frequency
    marks: Literal["s", "t", "h", "d", "b", "w", "m", "q", "a", "none"] | None = None  # likewise


@strict
@dataclass
class TrainConfig:
    """The defaults are TSLib's training."""

    epochs: Annotated[int, Field(ge=0)] = 10
    batch_size: Count = 32
    lr: Rate = 1e-4
    patience: Count = 3
    max_steps: Count | None = None
    epoch_steps: Count | None = None  # random batches in an epoch; by default, every sample once
    val_samples: Count | None = None  # how many validation samples judge an epoch; by default all
    recent: Count | None = None  # train on only this many of each series' latest windows
    loss: str = "mse"  # or FILE.FUNCTION, in the user's folder
    quantile_head: bool = False  # adds quantiles to a model that has none; the pinball loss turns it on
    monitor: Literal["mse", "mae", "crps", "smape", "mase", "owa"] = "mse"
    monitors_horizons: bool = False  # the monitor is its mean over `horizons` and `pred_len`
    schedule: str = "halving"
    warmup: Share = 0.0  # of all steps
    state_lr: Rate = 1e-3  # the most that state parameters get
    weight_decay: Rate = 0.0
    clip: Rate | None = None  # of the gradient's norm
    average: Share | None = None  # the decay of averaged weights, which are then the ones validated and kept
    by_channel: bool = False  # a sample is one target channel, so all channels share the weights
    counts_targets: bool = False  # batch_size and val_samples count target channels, not samples
    precision: Literal["fp32", "bf16"] = "fp32"
    cuda_graphs: bool = True

    @property
    def has_own_loss(self) -> bool:
        return "." in self.loss


@strict
@dataclass
class TuneConfig:
    trials: Count = 20
    space: Names = field(default_factory=lambda: ["train.lr=tag(log,interval(1e-4,1e-2))"])  # as overrides


@dataclass
class Member:
    """What differs between the models of a blend."""

    model: dict[str, Any]
    train: TrainConfig = field(default_factory=TrainConfig)
    seq_len: Lookback | Literal["auto"] = 96
    embed: Embed | None = None  # by default the blend's


@strict
@dataclass
class Config:
    model: dict[str, Any] = field(default_factory=dict)  # `name`, and the model's own keys
    data: DataConfig = field(default_factory=DataConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    tune: Annotated[TuneConfig, Field(exclude=True)] = field(default_factory=TuneConfig)  # no part of a run
    task: TaskName = "long_term_forecast"
    seq_len: Lookback | Literal["auto"] = 96
    label_len: Annotated[int, Field(ge=0)] = 48
    pred_len: Horizon = 96
    horizons: list[Horizon] = field(default_factory=list)  # shorter ones to score as well
    eval_windows: Count | None = None  # thins the validation and the test split to so many windows each
    features: Literal["M", "S", "MS"] = "M"
    embed: Embed = "timeF"
    levels: list[Level] = field(default_factory=lambda: [80.0, 95.0])  # of the intervals, in percent
    seed: Seed = 2021
    device: str = "auto"
    out: str | None = None  # the run folder; by default a new one under `runs`
    runs: str = "runs"
    # Where model files may be imported from. Only the user says so: this is neither stored nor ever parsed.
    model_dirs: Annotated[tuple[Path, ...], BeforeValidator(lambda _: ()), Field(exclude=True)] = ()
    # A stored run's model file imports as it did in format 1 (model_import.py). meta.json decides this.
    format_1_imports: Annotated[bool, BeforeValidator(lambda _: False), Field(exclude=True)] = False

    @property
    def model_name(self) -> str:
        return str(self.model.get("name"))

    @property
    def protocol(self) -> Protocol:
        return PROTOCOLS[self.task]

    @property
    def members(self) -> "list[Config]":
        """A blend's models, each with a whole config. Any other model has none."""
        own = parse(list[Member], self.model.get("members", []), "model.members.")
        return [
            replace(
                self, model=one.model, train=one.train, seq_len=one.seq_len, embed=one.embed or self.embed
            )
            for one in own
        ]

    def blending(self, members: "list[Config]") -> "Config":
        """The inverse of `members`."""
        own = [plain(Member(one.model, one.train, one.seq_len, one.embed)) for one in members]
        return replace(self, model={"name": self.model_name, "members": own})

    def of_blend(self, members: "list[Config]") -> "Config":
        """Like `blending`, with the look-back and the kind of sample that suit all the members."""
        longest = max(member.lookback for member in members)
        by_channel = all(member.train.by_channel for member in members)
        train = replace(
            self.train, by_channel=by_channel, batch_size=max(one.train.batch_size for one in members)
        )
        return replace(self, train=train, seq_len=longest).blending(members)

    @property
    def lookback(self) -> int:
        """`seq_len`, once `auto` has been settled."""
        if self.seq_len == "auto":
            raise ValueError("seq_len has not been chosen yet")
        return self.seq_len

    @property
    def min_history(self) -> int:
        """The long-term protocol has whole windows only; the other tasks pad short ones."""
        whole = self.protocol.whole_windows
        return self.data.min_history or (self.lookback if whole else min(self.pred_len, self.lookback))
