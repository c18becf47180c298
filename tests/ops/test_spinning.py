"""When torch's idle threads spin, and when they sleep."""

import os
import sys
import threading
from pathlib import Path

import pytest

from ssmcast import waiting
from ssmcast.ops.cpu import spinning

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs GNU OpenMP and /proc")


@pytest.fixture(autouse=True)
def nothing_chosen(monkeypatch):
    kept = {name: value for name, value in os.environ.items() if name not in waiting._SETTINGS}
    monkeypatch.setattr(os, "environ", kept)


@on_linux
def test_openmp_has_more_threads_than_cores_just_while_the_machine_is_crowded(three_threads, monkeypatch):
    leaders, teams, start_team = [], [], spinning.start_team

    def start(size):
        before = set(Path("/proc/self/task").iterdir())
        start_team(size)
        teams.append(len(set(Path("/proc/self/task").iterdir()) - before))

    def rooms(cores, done):
        others = set(threading.enumerate())
        for room in 2.9, 1.5, 2.0, 3.0, 8.0, 2.5:
            yield room
            leaders.append(len(set(threading.enumerate()) - others))

    monkeypatch.setattr(spinning, "start_team", start)
    monkeypatch.setattr(spinning, "_rooms", rooms)
    before = set(threading.enumerate())
    with spinning.spinning_only_with_room():
        pass
    assert leaders == [0, 1, 1, 0, 0, 1]
    assert [3 + added > len(os.sched_getaffinity(0)) for added in teams] == [True, True]
    assert set(threading.enumerate()) <= before


@on_linux
def test_room_is_the_idle_and_own_time_of_the_cores_that_may_be_used(monkeypatch):
    second = os.sysconf("SC_CLK_TCK")
    counters = f"cpu 9 9 9 9 9\ncpu0 9 9 9 {2 * second} {second}\ncpu1 9 9 9 9 9\nctxt 9\n"
    monkeypatch.setattr(Path, "read_text", lambda path: counters)
    monkeypatch.setattr("time.process_time", lambda: 0.5)
    assert spinning._free_seconds({0}) == 3.5


def test_the_users_choice_is_left_alone(three_threads):
    os.environ["OMP_WAIT_POLICY"] = "ACTIVE"
    before = set(threading.enumerate())
    with spinning.spinning_only_with_room():
        assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    ("platform", "chosen", "policy"),
    [
        ("linux", {}, None),
        ("darwin", {}, "PASSIVE"),
        ("win32", {"OMP_WAIT_POLICY": "ACTIVE"}, "ACTIVE"),
        ("win32", {"KMP_BLOCKTIME": "5"}, None),
    ],
)
def test_other_systems_get_sleeping_threads_on_import(platform, chosen, policy, monkeypatch):
    os.environ.update(chosen)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        patch.delitem(sys.modules, "torch")
        waiting.ask_for_sleeping_threads()
    assert os.environ.get("OMP_WAIT_POLICY") == policy
