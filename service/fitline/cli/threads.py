"""The sizes of the numerical libraries' thread pools, which they read when they are imported."""

from collections.abc import Mapping

_BLAS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# The BLAS libraries fall back on these, so setting one of the above would overrule them.
_BLAS_FALLBACKS = ("GOTO_NUM_THREADS", "OMP_NUM_THREADS")


def thread_variables(cpus: float, workers: int, environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that give each worker its share of the CPUs, but for those already set."""
    share = max(int(cpus / workers), 1)
    variables = {
        "POLARS_MAX_THREADS": share,
        "OMP_NUM_THREADS": share,  # Arrow's pool follows this.
        "OPENBLAS_THREAD_TIMEOUT": 4,  # Idle threads sleep after 2⁴ cycles, in place of spinning.
    }
    if not any(environment.get(name) for name in _BLAS_FALLBACKS):
        # Within one product, BLAS threads spin while they wait for each other. So they get only
        # half the share: the parsers, the event loop and other fits would keep one from running.
        variables |= dict.fromkeys(_BLAS, max(share // 2, 1))
    return {name: str(value) for name, value in variables.items() if not environment.get(name)}
