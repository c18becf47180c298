import json
import subprocess
import sys

from ssmcast.cli import main

TEXT = "Datum;[red]Um\x9b2Jsatz;Ort\n13.01.2024;1,5;Kiel\n14.01.2024;2,5;Kiel\n16.01.2024;4;Kiel\n"


def test_it_prints_the_conclusions_and_keeps_names_harmless(save, capsys):
    assert main(["inspect", str(save(TEXT))]) == 0
    shown = capsys.readouterr().out
    for words in ("4 rows, daily, from 2024-01-13", "--decimal ,", "[red]Um\\x9b2Jsatz", "No row for 1 step"):
        assert words in shown
    assert "\x9b" not in shown


def test_json_and_options(save, capsys):
    assert main(["inspect", str(save(TEXT)), "--json", "--id", "ort", "--missing", "4"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["ids"], summary["rows"], summary["end"]) == (["Kiel"], 2, "2024-01-14")
    assert list(summary["columns"].values()) == [{"missing": 0, "min": 1.5, "max": 2.5, "last": 2.5}]


def test_it_loads_no_torch_and_its_options_no_pandas(save):
    script = """
import sys
import ssmcast.cli.inspect
assert "pandas" not in sys.modules
assert ssmcast.cli.main(["inspect", sys.argv[1]]) == 0 and "torch" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script, save(TEXT)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
