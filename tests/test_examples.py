"""The demo and the example run to the end. Both check their own answers."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"

pytestmark = pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)


def test_demo(device, capsys):
    with pytest.raises(SystemExit) as stopped:
        runpy.run_module("gpured", run_name="__main__")
    output = capsys.readouterr().out
    assert stopped.value.code == 0, output
    assert f"Running on {device}" in output
    assert "gpured agrees with the oracle" in output


@pytest.mark.filterwarnings("ignore:::sklearn")
def test_real_data(device, capsys):
    pytest.importorskip("sklearn")
    pytest.importorskip("PIL")
    runpy.run_path(str(EXAMPLES / "real_data.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert f"default device ({device}" in output
    assert output.count("ok: ") == 6
