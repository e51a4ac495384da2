"""The demo and the examples run to the end, and check their own answers."""

import json
import os
import runpy
from pathlib import Path

import pytest
from lazy_checks import on_cpu_and_gpu

import gpured as gr

EXAMPLES = Path(__file__).parent.parent / "examples"
TOUR = EXAMPLES / "tour.ipynb"


@on_cpu_and_gpu
def test_demo(device, capsys):
    with pytest.raises(SystemExit) as stopped:
        runpy.run_module("gpured", run_name="__main__")
    output = capsys.readouterr().out
    assert stopped.value.code == 0, output
    assert f"Running on {device}" in output
    assert "gpured agrees with the oracle" in output


@pytest.mark.filterwarnings("ignore:::sklearn")
@on_cpu_and_gpu
def test_real_data(device, capsys):
    pytest.importorskip("sklearn")
    pytest.importorskip("PIL")
    runpy.run_path(str(EXAMPLES / "real_data.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert f"default device ({device}" in output
    assert output.count("ok: ") == 6


@pytest.mark.parametrize("device", ["cpu", "auto"], indirect=True)
def test_mixture(device, capsys):
    pytest.importorskip("sklearn")
    pytest.importorskip("PIL")
    runpy.run_path(str(EXAMPLES / "mixture.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert f"default device ({device}" in output
    assert "The CPU gives the same bits" in output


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
@on_cpu_and_gpu
def test_lazy_examples(device, capsys, name, shown):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert shown in output
    assert "gpured agrees with the oracle" in output


def check_the_tours_output(output):
    assert "gpured: 5e-170" in output
    assert "move_mean: [2.5 3.5 4.5]" in output
    assert "a walk strays 2.436 on average" in output
    assert "np.allclose passes it: True" in output
    assert "bug: the smallest size found to fail is 257" in output


def run_cells(notebook):
    names = {}
    for cell in json.loads(notebook.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            assert (cell["outputs"], cell["execution_count"]) == ([], None)
            exec("".join(cell["source"]), names)
    return names


@pytest.mark.parametrize("device", ["cpu", "auto"], indirect=True)
@pytest.mark.filterwarnings("ignore::DeprecationWarning:flox")  # under NumPy 2.5
def test_the_length_of_the_day(device, capsys, monkeypatch):
    pytest.importorskip("matplotlib").use("agg")
    monkeypatch.setattr("matplotlib.pyplot.show", lambda: None)
    run_cells(EXAMPLES / "length_of_day.ipynb")["plt"].close("all")
    output = capsys.readouterr().out
    assert "Days are shortest in month 7" in output
    assert "gpured: 0 of" in output


@on_cpu_and_gpu
def test_the_tours_cells(device, capsys):
    names = run_cells(TOUR)
    assert names["resident"].device.startswith(device)
    check_the_tours_output(capsys.readouterr().out)


def test_the_tour_in_jupyter(tmp_path, monkeypatch):
    nbformat, nbclient, _ = map(pytest.importorskip, ["nbformat", "nbclient", "ipykernel"])
    # The kernel is a new process, which must import this gpured and none of the user's settings.
    monkeypatch.setenv("PYTHONPATH", str(Path(gr.__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.setenv("GPURED_DEVICE", "cpu")
    for name in "IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR":
        monkeypatch.setenv(name, str(tmp_path))
    notebook = nbformat.read(TOUR, as_version=4)
    nbformat.validate(notebook)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=120)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    check_the_tours_output("".join(output.get("text", "") for output in outputs))
    assert "rounding" in outputs[-1].data["text/html"]
