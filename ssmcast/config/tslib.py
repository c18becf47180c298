"""TSLib's command line, translated to a Config."""

import math
import re
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from os.path import isfile
from pathlib import Path
from typing import Any, NoReturn

from ssmcast.config.compose import assignment, compose
from ssmcast.config.presets import model_files, model_preset, new_run_folders, options, preset, run_script_of
from ssmcast.config.run_script import COMPUTED, RunScript
from ssmcast.config.schema import Config
from ssmcast.config.traits import traits_of
from ssmcast.config.tslib_flags import AUGMENTATIONS, DEFAULTS, IGNORED_VALUES, SEED_FLAGS
from ssmcast.data_provider.frequency_names import parse_frequency
from ssmcast.errors import InputError, listed, unknown
from ssmcast.model_keys import never_read

# fmt: off
# The number of series, and over how many horizons at their end TSLib draws training windows.
M4 = {
    "Yearly": (23000, 1.5), "Quarterly": (24000, 1.5), "Monthly": (48000, 1.5),
    "Weekly": (359, 10), "Daily": (4227, 10), "Hourly": (414, 10),
}
TRAIN_KEYS = {
    "train_epochs": "epochs", "batch_size": "batch_size", "patience": "patience", "learning_rate": "lr",
}
# fmt: on
SCHEDULES = {"type1": "halving", "type2": "type2", "type3": "type3", "cosine": "epoch_cosine"}
MATRICES = {"PEMS": "PEMS04", "Solar": "Solar"}  # iTransformer's loaders, and a preset with each's protocol
SCHEDULES |= {"constant": "constant", "TST": "one_cycle"}  # of PatchTST and its forks
ONE_CYCLE_RISE = 0.3  # PatchTST's default for --pct_start
LOSS_NAMES = {"l1": "mae", "l2": "mse"}
CHOICES: dict[str, Collection[str]] = {
    "task_name": ("long_term_forecast", "short_term_forecast", "zero_shot_forecast"),
    "data": ("ETTh1", "ETTh2", "ETTm1", "ETTm2", "custom", "m4", *MATRICES),
    "seasonal_patterns": M4,
    "lradj": SCHEDULES,
}
SETTING = (
    "{task_name}_{model_id}_{model}_{data}_ft{features}_sl{seq_len}_ll{label_len}_pl{pred_len}"
    "_dm{d_model}_nh{n_heads}_el{e_layers}_dl{d_layers}_df{d_ff}_expand{expand}_dc{d_conv}"
    "_fc{factor}_eb{embed}_dt{distil}_{des}"
)
DESCRIPTION = re.compile(r"_fc-?\d+_eb\w+?_dt(?:True|False)_([^/\\]*)_\d+$")  # the end of a SETTING
MODEL_DIR = ("--model_dir", "--model-dir")  # as TSLib spells flags, and as our commands do
TSLIBS_MAMBAS = ("MambaSimple", "Mamba")


@dataclass(frozen=True)
class Script:
    """What one call of TSLib's run.py asks for."""

    runs: dict[str, Config]  # one for each repetition, under TSLib's name for it, its "setting"
    is_training: bool
    inverse: bool
    notes: list[str]


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}.")


def translate(arguments: Sequence[str], cuda: bool = False) -> Script:
    """`key=value` arguments among the flags have the last word."""
    flags, given, overrides, script = _parse(arguments)
    _require_supported(flags)
    keys = _data_keys(flags) | _model_keys(flags, given) | _machine_keys(flags, cuda)
    if flags.task_name == "zero_shot_forecast":  # there is no checkpoint to look for
        keys, flags.is_training, flags.itr = keys | _zero_shot_keys(flags), 1, 1
    keys |= _loss_keys(flags, script)
    config = compose([*(assignment(key, value) for key, value in keys.items()), *overrides])
    if flags.data == "m4":
        config = _with_m4_folder(config, Path(flags.root_path))
    runs = {}
    for repetition in range(flags.itr if flags.is_training else 1):
        setting = f"{SETTING.format(**vars(flags))}_{repetition}"
        if len(setting.encode(errors="replace")) > 255 or {"/", "\\", "\0"} & set(setting):
            raise InputError("--model_id and --des become a folder's name. Keep them short, without slashes.")
        seed, folder = (config.seed + repetition) % 2**32, Path(flags.checkpoints) / setting
        runs[setting] = replace(config, seed=seed, runs=str(folder))
    return Script(runs, bool(flags.is_training), flags.inverse, _notes(flags, given, config, script))


def description_of(config: Config) -> str | None:
    """The `--des` of a run, which its folder's name has. None for the default, and without TSLib's flags."""
    found = DESCRIPTION.search(config.runs)
    return found[1] if found and found[1] != DEFAULTS["des"] else None


def _parse(arguments: Sequence[str]) -> tuple[Namespace, set[str], list[str], RunScript]:
    """All flags, the names of those given, the overrides, and the run script of the model's checkout."""
    first = _Parser(add_help=False, allow_abbrev=False)
    first.add_argument("--model", required=True)
    first.add_argument(*MODEL_DIR)
    chosen = first.parse_known_args(arguments)[0]
    folders = new_run_folders(chosen.model_dir)
    own, tslibs = model_preset(chosen.model, folders)["model"], preset("tslib")["model"]
    is_file = chosen.model not in options("model")
    script = run_script_of(model_files(folders)[chosen.model]) if is_file else RunScript()
    defaults = own | tslibs if chosen.model in TSLIBS_MAMBAS else tslibs | own
    defaults |= dict.fromkeys(IGNORED_VALUES.split()) | dict.fromkeys(AUGMENTATIONS.split(), False) | DEFAULTS
    del defaults["name"]
    parser = _Parser(add_help=False, argument_default=SUPPRESS, conflict_handler="resolve")
    for name, default in defaults.items():
        spellings = MODEL_DIR if name == "model_dir" else [f"--{name}"]
        parser.add_argument(*spellings, **_parsing(default))
    for flag in script.flags:
        parser.add_argument(*flag.spellings, **flag.parsing)
    given, rest = parser.parse_known_args(arguments)
    for word in (argument for argument in rest if argument.startswith("-")):
        raise unknown("flag", word.partition("=")[0], (f"--{name}" for name in defaults))
    flags = Namespace(**defaults | _run_defaults(script) | vars(given) | {"model_dir": chosen.model_dir})
    flags.seed = _seed(vars(given), script)
    flags.no_use_gpu = flags.no_use_gpu or not getattr(given, "use_gpu", True)
    return flags, set(vars(given)), rest, script


def _run_defaults(script: RunScript) -> dict[str, Any]:
    return {name: value for name in DEFAULTS if (value := script.defaults.get(name)) not in (None, COMPUTED)}


def _seed(given: dict[str, Any], script: RunScript) -> Any:
    """A flag that is given, else a seed that the script fixes, else a flag's default."""
    defaults = [value for name in SEED_FLAGS if isinstance(value := script.defaults.get(name), int)]
    seeds = [*map(given.get, SEED_FLAGS), script.seed, *defaults, DEFAULTS["seed"]]
    return next(seed for seed in seeds if seed is not None)


def _parsing(default: Any) -> dict[str, Any]:
    if isinstance(default, bool):
        return {"action": "store_const", "const": not default}
    if isinstance(default, list):
        return {"type": type(default[0]) if default else str, "nargs": "+"}
    return {"type": type(default) if isinstance(default, int | float) else str}


def _require_supported(flags: Namespace) -> None:
    for name, known in CHOICES.items():
        if (value := getattr(flags, name)) not in known:
            problem = f"--{name} is missing" if value is None else f"--{name} {value} is not supported"
            raise InputError(f"{problem}. Choose from: {', '.join(known)}.")
    for name in ("augmentation_ratio", "use_dtw"):
        if getattr(flags, name):
            raise InputError(f"--{name} is not supported, and would change the result. Leave it out.")
    if flags.data in MATRICES and flags.features == "S":
        raise InputError(f"The papers' loader for --data {flags.data} ignores --features S. Give M or MS.")
    if (flags.data == "m4") != (flags.task_name == "short_term_forecast"):
        raise InputError("--data m4 and --task_name short_term_forecast go together. Give both or neither.")
    for name in ("itr", "batch_size"):
        if not 1 <= getattr(flags, name) <= 100_000:
            raise InputError(f"--{name} {getattr(flags, name)} is out of range. Choose from 1 to 100,000.")


def _data_keys(flags: Namespace) -> dict[str, Any]:
    if flags.data == "m4":
        keys = _m4_keys(flags)
    else:
        keys = {"data.repair": False, "data.marks": _marks(flags.freq)} | _table_keys(flags)
    return keys | {name: getattr(flags, name) for name in ("features", "seq_len", "label_len", "pred_len")}


def _table_keys(flags: Namespace) -> dict[str, Any]:
    path = Path(flags.root_path) / flags.data_path
    published = {
        Path(file).name.removesuffix(".gz"): name
        for name in options("data")
        if not name.startswith("m4")
        for file in preset(f"data/{name}")["data"].get("files", ())
    }
    keys: dict[str, Any] = {"data": published.get(path.name, "demo")}
    if isfile(path) or path.name not in published:  # noqa: PTH113  (a benchmark that is not there is downloaded)
        keys["data.path"] = str(path)
    if flags.data in MATRICES:
        like = compose([f"data={MATRICES[flags.data]}"]).data
        keys |= {
            f"data.{key}": getattr(like, key) for key in ("format", "separate_splits", "season", "marks")
        }
        return keys | {"data.split": list(like.split), "data.read.freq": like.read["freq"]}
    custom = flags.data == "custom"
    keys["data.split"] = [0.7, 0.1, 0.2] if custom else preset(f"data/{flags.data}")["data"]["split"]
    if custom or flags.features != "M":
        keys["data.target"] = [flags.target]
    return keys


def _marks(freq: str) -> str:
    return freq if freq in tuple("sthdbwmqa") else parse_frequency(freq).letter


def _m4_keys(flags: Namespace) -> dict[str, Any]:
    """Also settles the lengths in `flags`, which follow from the frequency."""
    name = f"m4_{flags.seasonal_patterns.lower()}"
    horizon = preset(f"data/{name}")["pred_len"]
    flags.seq_len, flags.label_len, flags.pred_len = 2 * horizon, horizon, horizon
    return {"data": name}


def _with_m4_folder(config: Config, folder: Path) -> Config:
    files: dict[str, str | None] = {Path(name).name: None for name in config.data.files}  # as they are
    if not all(isfile(folder / name) for name in files):  # noqa: PTH113
        return config
    return replace(config, data=replace(config.data, root=str(folder), files=files))


def _model_keys(flags: Namespace, given: set[str]) -> dict[str, Any]:
    """TSLib's models get its defaults. Our others keep their presets, but for the flags given."""
    own = model_preset(flags.model, new_run_folders(flags.model_dir))["model"]
    from_tslib = flags.model in TSLIBS_MAMBAS or flags.model not in options("model")
    wanted = {flag: f"model.{flag}" for flag in own if flag != "name" and flag not in DEFAULTS}
    wanted |= {flag: f"train.{key}" for flag, key in TRAIN_KEYS.items()} | {"embed": "embed"}
    if flags.model in TSLIBS_MAMBAS and "d_state" not in given:
        wanted["d_ff"] = wanted.pop("d_state")
    if flags.model not in options("model"):  # whose preset has the defaults already
        wanted = {flag: key for flag, key in wanted.items() if flag in given or flag in DEFAULTS}
    keys = {key: getattr(flags, flag) for flag, key in wanted.items() if from_tslib or flag in given}
    if from_tslib or "lradj" in given:
        keys["train.schedule"] = SCHEDULES[flags.lradj]
    if flags.lradj == "TST":
        keys["train.warmup"] = getattr(flags, "pct_start", ONE_CYCLE_RISE)
        keys.pop("model.pct_start", None)
    if flags.data == "m4" and (from_tslib or "loss" in given):
        keys["train.loss"] = flags.loss.lower()
    if flags.data == "m4" and from_tslib:
        keys |= _m4_training(flags)
    return {"model": flags.model, "model_dir": flags.model_dir, "seed": flags.seed} | keys


def _zero_shot_keys(flags: Namespace) -> dict[str, Any]:
    """As far as the model allows, what TSLib's own do: the median, from --seq_len steps of all channels."""
    folders = new_run_folders(flags.model_dir)
    own, traits = model_preset(flags.model, folders)["model"], traits_of(flags.model, folders)
    keys = {"model.context": flags.seq_len, "model.point": "median"}
    keys = {key: value for key, value in keys.items() if key.removeprefix("model.") in own}
    together = {"train.by_channel": False} if "past" in traits.reads else {}
    return keys | together | {"task": flags.task_name, "train.epochs": 0}


def _loss_keys(flags: Namespace, script: RunScript) -> dict[str, Any]:
    """A checkout's loop trains and stops early by one loss."""
    loss = flags.loss.lower() if script.loss == "flag" else script.loss
    if flags.data == "m4" or loss is None or loss in ("mse", "own"):
        return {}
    loss = LOSS_NAMES.get(loss, loss)
    return {"train.loss": loss} | ({"train.monitor": loss} if loss == "mae" else {})


def _m4_training(flags: Namespace) -> dict[str, Any]:
    series, horizons = M4[flags.seasonal_patterns]
    return {
        "train.epoch_steps": math.ceil(series / flags.batch_size),
        "train.recent": int(horizons * flags.pred_len),
        "train.monitor": flags.loss.lower() if flags.loss in ("MSE", "MASE") else "smape",
    }


def _machine_keys(flags: Namespace, cuda: bool) -> dict[str, Any]:
    if flags.no_use_gpu:
        return {"device": "cpu"}
    if not cuda:  # where TSLib, too, ignores --gpu and --use_amp
        return {}
    return {"device": f"cuda:{flags.gpu}", "train.precision": "bf16" if flags.use_amp else "fp32"}


def _dropped_flags(flags: Namespace, given: set[str]) -> list[str]:
    """TSLib's model flags for which a built-in model has no key. A model file has one for each."""
    own = model_preset(flags.model, new_run_folders(flags.model_dir))["model"]
    as_d_state = flags.model in TSLIBS_MAMBAS and "d_state" not in given
    dropped = given & preset("tslib")["model"].keys() - own.keys() - ({"d_ff"} if as_d_state else set())
    return [f"--{flag}" for flag in sorted(dropped)]


def _notes(flags: Namespace, given: set[str], config: Config, script: RunScript) -> list[str]:
    notes = []
    if not (config.data.path or config.data.root):
        notes.append(
            f"{flags.root_path} does not have the data, so the published {config.data.name} is used."
        )
    if flags.data != "m4" and script.loss == "own":
        notes.append(
            f"The checkout's loop has a loss of its own, but train.loss={config.train.loss} is used."
        )
    elif flags.data != "m4" and script.loss != "flag" and flags.loss.lower() not in ("mse", script.loss):
        notes.append("As in TSLib, --loss counts only for M4. To change the loss here, add train.loss=mae.")
    if config.protocol.zero_shot and flags.model in options("model") and "context" not in config.model:
        notes.append(f"{flags.model} reads as far back as it needs, whatever --seq_len is.")
    if computed := [f"--{name}" for name in DEFAULTS.keys() - given if script.defaults.get(name) == COMPUTED]:
        notes.append(f"The checkout computes its default for {listed(sorted(computed))}, so TSLib's is used.")
    if dropped := _dropped_flags(flags, given):
        notes.append(never_read(flags.model, dropped))
    if flags.use_multi_gpu:
        notes.append("--use_multi_gpu has no effect. For several GPUs, start run.py with torchrun.")
    return notes
