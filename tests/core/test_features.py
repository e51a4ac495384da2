"""The choice of loops, which only speed would otherwise show."""

import platform
import sys
from pathlib import Path

import pytest

from gpured import _core


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/cpuinfo")
def test_avx2_is_used_where_the_cpu_has_it():
    features = set(Path("/proc/cpuinfo").read_text().split())
    has_it = platform.machine() == "x86_64" and {"avx2", "fma"} <= features
    assert _core.describe_cpu()[0] == ("AVX2" if has_it else "portable")
