"""The refusal for a fit whose numbers outgrow doubles."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from fitline.errors import Refusal


def overflow() -> Refusal:
    return Refusal(
        "overflow",
        "The fit needs numbers too large for double precision. Rescale the columns, lower the "
        "degree, or keep normalize true.",
    )


@contextmanager
def refusing_overflow() -> Iterator[None]:
    """Silence numpy, as results are checked instead. Only overflow makes a decomposition fail."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (np.linalg.LinAlgError, OverflowError):
        raise overflow() from None
