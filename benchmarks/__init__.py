"""Time gpured beside the other installed array libraries: `python -m benchmarks --help`."""
