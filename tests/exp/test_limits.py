import subprocess
import sys

import pytest

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from ssmcast.cli import main
print([main(command) for command in {}])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_oversized_settings_are_refused_within_a_cap_on_memory_and_time(table, tmp_path):
    path = str(table(30_000))
    common = [f"data.path={path}", f"runs={tmp_path}", "device=cpu"]
    commands = [
        ["forecast", path, "--horizon", "1000000000"],
        ["forecast", path, "--horizon", "90000"],
        ["seq_len=100000", "pred_len=100000", *common],
        ["seq_len=20000", "model=Linear", *common],
        ["train.batch_size=100000000", *common],
    ]
    result = subprocess.run([sys.executable, "-c", CAPPED.format(commands)], capture_output=True, text=True)
    assert result.stdout.splitlines()[-1] == str([2] * len(commands))
    assert len(result.stderr.splitlines()) == len(commands)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_no_room_for_the_tensorboard_log_is_one_message_and_can_be_resumed(table, small, tmp_path):
    code = f"""
import resource
from ssmcast.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
refused = main({[*small(table(), "Naive"), f"out={tmp_path / 'run'}"]})
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
print(refused, main(["resume", {str(tmp_path / "run")!r}]))
"""
    result = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True)
    assert result.stdout.splitlines()[-1] == "2 0"
    assert result.stderr.startswith("ssmcast: Cannot write") and result.stderr.count("\n") == 1
