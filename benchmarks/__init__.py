"""Time gpured beside the other installed array libraries: `python -m benchmarks --help`."""

import sys
import sysconfig
from pathlib import Path

# `python -m` puts the checkout on the path, where unbuilt sources would hide an installed gpured.
_CHECKOUT = Path(__file__).resolve().parents[1]
if not (_CHECKOUT / "gpured" / f"_core{sysconfig.get_config_var('EXT_SUFFIX')}").exists():
    sys.path.sort(key=lambda entry: Path(entry).resolve() == _CHECKOUT)
