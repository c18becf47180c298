import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ssmcast import InputError
from ssmcast.config.schema import DataConfig
from ssmcast.data_provider.sources import load_series


@pytest.fixture
def preset(table, tmp_path):
    """A preset whose mirror is a server on loopback."""
    served = table()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served.parent))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield DataConfig(
        name="Mine",
        root=str(tmp_path / "data"),
        files={"set/table.csv": hashlib.sha256(served.read_bytes()).hexdigest()},
        mirrors=[f"http://127.0.0.1:{server.server_port}/{folder}" for folder in ("gone/", "")],
    )
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once_from_the_mirror_that_has_it(preset, tmp_path):
    assert len(load_series(preset).values) == 400
    (tmp_path / "table.csv").unlink()
    assert len(load_series(preset).values) == 400


def test_a_broken_download_leaves_nothing(preset, tmp_path):
    (tmp_path / "table.csv").write_text("date,a\n2020-01")
    with pytest.raises(InputError, match="checksum"):
        load_series(preset)
    assert not list((tmp_path / "data" / "set").iterdir())


def test_without_a_mirror_the_message_says_which_file_goes_where(preset, tmp_path):
    (tmp_path / "table.csv").unlink()
    with pytest.raises(InputError) as refused:
        load_series(preset)
    assert str(tmp_path / "data" / "set" / "table.csv") in str(refused.value)
    assert preset.mirrors[1] + "table.csv" in str(refused.value)


def test_an_altered_benchmark_file_is_refused_and_kept(preset, tmp_path):
    altered = tmp_path / "data" / "set" / "table.csv"
    altered.parent.mkdir(parents=True)
    altered.write_text("mine")
    with pytest.raises(InputError, match=r"data\.path"):
        load_series(preset)
    assert altered.read_text() == "mine"
