"""The demo and the examples run to the end, and check their own answers."""

import doctest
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


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("ragged_log_exp", "total: 300.5372438752\n"),
        ("block_fill", "differ by 0.0 to 0.0"),
        ("registration_cost", "cost at 0.0 radians: 0.000"),
        ("quaternion_rmsd", "RMSD: [0.17"),
        ("tied_argmax", "row 7: 2 elements equal 1.0, the first at 255"),
    ],
)
def test_lazy_examples(device, capsys, name, shown):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert shown in output
    assert "gpured agrees with the oracle" in output


@pytest.mark.parametrize("page", ["lazy.md", "replacing-a-numba-kernel.md"])
def test_the_pages_on_lazy_values(device, page):
    results = doctest.testfile(str(EXAMPLES.parent / "docs" / page), module_relative=False)
    assert results.attempted
    assert not results.failed
