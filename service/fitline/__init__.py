"""A regression service: POST a table, get a fitted model and its predictions."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["Client", "FitlineError"]

if TYPE_CHECKING:
    from fitline.client import Client, FitlineError
else:

    def __getattr__(name: str) -> object:
        """Import the client at its first use, so that a server does not load httpx."""
        if name not in __all__:
            raise AttributeError(f"module 'fitline' has no attribute {name!r}")
        return getattr(import_module("fitline.client"), name)
