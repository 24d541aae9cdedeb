"""The Python client. It imports nothing of the server, and no library of arrays until it must."""

from fitline.client.client import Client
from fitline.client.errors import FitlineError
from fitline.client.replies import (
    Alias,
    Drift,
    Evaluation,
    ListedModel,
    Model,
    MovedAlias,
    Predictions,
)

__all__ = [
    "Alias",
    "Client",
    "Drift",
    "Evaluation",
    "FitlineError",
    "ListedModel",
    "Model",
    "MovedAlias",
    "Predictions",
]
