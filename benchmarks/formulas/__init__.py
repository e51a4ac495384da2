"""Five formulas that users would otherwise write kernels for."""
