"""fitline side by side with its peers. docs/benchmarks.md gives the method."""

import os
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
REFERENCE_DATA = Path(folder) if (folder := os.environ.get("FITLINE_TEST_DATA")) else None

# Every side runs on its own defaults. BLAS reads its variables once, so this precedes numpy.
for _name in list(os.environ):
    if _name.startswith("FITLINE_") or _name in (
        "OPENBLAS_CORETYPE",
        "OPENBLAS_L2_SIZE",
        "PYTHONDONTWRITEBYTECODE",
    ):
        del os.environ[_name]
