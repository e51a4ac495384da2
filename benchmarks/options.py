"""The command-line options that the benchmarks share."""

import argparse
import sys
from pathlib import Path

import numpy as np

import gpured as gr

DEFAULT_MIB = {"cuda": 1024, "cpu": 16}


def new_parser(command: str, description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        f"python -m {command}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def add_size(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--size",
        type=positive,
        metavar="MIB",
        help="size of each input (default: 1024 on a GPU, 16 on the CPU)",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the figures")


def add_only(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only",
        nargs="+",
        default=[""],
        metavar="TEXT",
        help="run the rows whose names contain any of these",
    )


def matching(names: list[str], patterns: list[str]) -> list[str]:
    chosen = [name for name in names if any(pattern in name for pattern in patterns)]
    if not chosen:
        sys.exit(f"nothing matches {patterns}; the rows are: {'; '.join(names)}")
    return chosen


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=["auto", "cpu", "cuda"],
        default="auto",
        help="auto (the default) uses the CPU if there is no GPU; cuda never does",
    )


def choose_device(requested: str) -> str:
    if requested == "cpu":
        return "cpu"
    try:
        gr.to_device(np.zeros(1), "cuda")
    except gr.CudaError as problem:
        if requested == "cuda":
            sys.exit(f"--device cuda: {problem}")
        print(f"No usable GPU, so measuring on the CPU: {problem}", file=sys.stderr)
        return "cpu"
    return "cuda"
