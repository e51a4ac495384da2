"""The comparisons and sweeps run on the CPU at a tiny size. Nothing here judges a speed."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
ENVIRONMENT = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}  # its idle threads spin


def run(module, arguments, *paths):
    command = [sys.executable, "-m", module, *arguments.split(), *paths]
    child = subprocess.run(command, capture_output=True, text=True, cwd=CHECKOUT, env=ENVIRONMENT)
    assert child.returncode == 0, child.stdout + child.stderr
    return child.stdout


def test_the_comparison_saves_figures_that_rewrite_the_page(tmp_path):
    saved, page = tmp_path / "reductions.json", tmp_path / "page.md"
    arguments = "--device cpu --size 1 --cases cumsum --peers numpy cub --json"
    assert "agree with the oracle in all 2 cases" in run("benchmarks", arguments, saved)
    ratios = []
    for case in json.loads(saved.read_text())["cases"]:
        ours, theirs = (case["libraries"][name] for name in ("gpured", "numpy"))
        assert ours["error"] == 0
        ratios.append(f"{ours['timing']['median'] / theirs['timing']['median']:.2f}")

    unmeasured = "\nText.\n\n<!-- kinds -->\n| kept |\n"
    page.write_text(f"<!-- other_cases -->\n| old |\n|---|\n{unmeasured}")
    run("benchmarks.page", "", tmp_path, "--pages", page)
    row = f"| cumsum, whole array | {' / '.join(ratios)} | numpy |\n"
    assert page.read_text().endswith(f"| --- |\n{row}{unmeasured}")
    assert "cumsum" in (tmp_path / "speed-and-error.svg").read_text()


def test_the_formulas_agree_with_numpy(tmp_path):
    saved = tmp_path / "run.json"
    # The sweeps below run the other three, without a process for each.
    arguments = "--device cpu --scale 0.0005 --only ragged density --peers numpy --json"
    run("benchmarks.formulas", arguments, saved)
    formulas = json.loads(saved.read_text())["formulas"]
    assert [figures["ratio"] > 0 for figures in formulas.values()] == [True] * 2


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_ordinary_calls_agree_with_pytorch(tmp_path):
    saved = tmp_path / "run.json"
    arguments = "--device cpu --scale tiny --no-compile --seed 1 --only var median stored --json"
    assert "| all |" in run("benchmarks.sweep", arguments, saved)
    rows = json.loads(saved.read_text())["rows"]
    assert {row["status"] for row in rows} <= {"agrees", "absent"}
    rated = {row["kind"] for row in rows if row["ratio"]}
    assert rated >= {"dtype", "shape", "groups", "formula", "accumulator", "host"}


@pytest.mark.parametrize(
    ("name", "arguments", "last_row"),
    [
        ("cliffs", "--device cpu --size 1 --parts certificate", "rows of 131,072, float64"),
        ("crossover", "--device cpu --largest 16 --threads 1", "weighted logsumexp"),
        ("elementary", "--device cpu --step 8191", "xlog1py"),
        ("formulas.bounded", "--device cpu --scale 1e-6", "Asian option"),
        ("formulas.totals", "--device cpu --size 1", "pairs' 1-norms | float64 | 32"),
        ("one_thread", "--size 1 --only 16 registration quaternion", "quaternion matrix"),
        ("one_thread_calls", "--size 1", "Accumulator"),
        ("one_thread_calls", "--size 1 --against-avx2 --only norm", "AVX2"),
        ("startup", "--device cpu --repeats 1", "first call, kernel on disk"),
        ("sweep.overheads", "", "2,000 sums, beside 200"),
        ("tables_and_maps", "--rows 2000 --size 1 --only std", "std of rows by 1,000,000 integers"),
        ("tune", "--device cpu --size 1 --only wide binades", "sum 256 labels, 64 wide float64"),
        ("tune", "waves=1 --device cpu --size 1 --only dot nearest", "formula nearest neighbour"),
        ("weak_fp64", "--device cpu --size 1", "`norm`, float64"),
    ],
)
def test_a_sweep_reaches_its_last_row(name, arguments, last_row):
    assert f"| {last_row} |" in run(f"benchmarks.{name}", arguments)
