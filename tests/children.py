"""Running a script in a new interpreter, on the same device as the test."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import gpured as gr

PRELUDE = "import os, sys, threading, time, numpy as np, gpured as gr\n"
SIMULATOR = """
import simulator as simulation
simulator = simulation.Simulator()
gr._runtime.cuda.runtime = simulator.runtime
"""


def start(device, script, first="", **environment):
    folders = Path(gr.__path__[0]).parent, Path(__file__).parent
    inherited = os.environ.get("PYTHONPATH", "")
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([*map(str, folders), inherited]),
        "GPURED_DEVICE": "cpu" if device == "cpu" else "cuda",
        "OPENBLAS_NUM_THREADS": "1",
        **environment,
    }
    script = first + PRELUDE + (SIMULATOR if device == "sim" else "") + textwrap.dedent(script)
    return subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=folders[1],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(child):
    """Requires a clean, silent exit, and gives what was printed."""
    with child:
        try:
            output, errors = child.communicate(timeout=120)
        finally:
            child.kill()
    assert (child.returncode, errors) == (0, ""), errors
    return output


def run(device, script, **environment):
    return finish(start(device, script, **environment))
