"""The choice of loops, which only speed would otherwise show."""

import sys
from pathlib import Path

import pytest

from gpured import _core

NEEDS = {
    "AVX2": {"avx2", "fma"},
    "AVX-512": {"avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512_vbmi2"},
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/cpuinfo")
@pytest.mark.parametrize(("bits", "allowed"), [(128, []), (256, ["AVX2"]), (512, list(NEEDS))])
def test_the_widest_vectors_that_the_cpu_has_are_used(schedule, bits, allowed):
    schedule(vector_bits=bits)
    features = set(Path("/proc/cpuinfo").read_text().split())
    usable = ["portable", *(name for name in allowed if NEEDS[name] <= features)]
    assert _core.describe_cpu()[0] == usable[-1]
