"""The flags of TSLib's run.py that steer a run. Those of its models are in configs/tslib.yaml."""

from typing import Any

# fmt: off
DEFAULTS: dict[str, Any] = {
    "task_name": "long_term_forecast", "is_training": 1, "itr": 1, "model_id": "test", "des": "test",
    "model": None, "model_dir": None, "checkpoints": "./checkpoints/", "inverse": False, "seed": 2021,
    "data": None, "root_path": "./data/ETT/", "data_path": "ETTh1.csv", "seasonal_patterns": "Monthly",
    "features": "M", "target": "OT", "freq": "h", "embed": "timeF",
    "seq_len": 96, "label_len": 48, "pred_len": 96,
    "train_epochs": 10, "batch_size": 32, "patience": 3, "learning_rate": 1e-4, "lradj": "type1",
    "loss": "MSE", "use_amp": False, "use_dtw": False, "augmentation_ratio": 0,
    "gpu": 0, "use_gpu": False, "no_use_gpu": False, "use_multi_gpu": False,
}
# Without effect on a forecasting score. The channel counts come from the data.
IGNORED_VALUES = "enc_in dec_in c_out num_workers gpu_type devices extra_tag mask_rate anomaly_ratio"
AUGMENTATIONS = (  # inert while their ratio is 0
    "jitter scaling permutation randompermutation magwarp timewarp windowslice windowwarp rotation spawner "
    "dtwwarp shapedtwwarp wdba discdtw discsdtw"
)
# fmt: on
SEED_FLAGS = ("seed", "random_seed", "fix_seed")  # as the forks call it
# Any other flag of a checkout is a key of its models. A config has its own use for the last three.
RUN_FLAGS = {
    *DEFAULTS,
    *IGNORED_VALUES.split(),
    *AUGMENTATIONS.split(),
    *SEED_FLAGS,
    "device",
    "name",
    "members",
}
