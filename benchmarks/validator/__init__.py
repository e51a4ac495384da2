"""Right and wrong GPU kernels, and what gpured.testing says of them."""

import numpy as np

vars(np).setdefault("row_stack", np.vstack)  # numba-cuda still looks for this alias
