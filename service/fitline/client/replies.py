"""The server's replies, as dictionaries whose members are attributes too."""

from typing import TYPE_CHECKING, Any


class Reply(dict[str, Any]):
    """A JSON object. Subclasses declare their members' types, and keep any that a server adds."""

    if not TYPE_CHECKING:  # Hidden from type checkers, so that they catch a misspelt member.

        def __getattr__(self, name: str) -> Any:
            if name not in self:
                raise AttributeError(f"This reply has no {name!r}. It has {', '.join(self)}.")
            return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


class ListedModel(Reply):
    """What a listing shows of a model. It can stand for the model in any call."""

    model_id: str
    name: str | None
    version: int | None
    aliases: list[str]
    created_at: str
    target: str
    features: list[str]
    metrics: dict[str, Any]

    def __repr__(self) -> str:
        label = f"{self.name}@{self.version}" if self.name else self.model_id
        return f"<{type(self).__name__} {label}, predicting {self.target!r}>"


class Model(ListedModel):
    """A fitted model's report."""

    loss: str
    positive: str | None
    formula: str
    equation: str
    equation_note: str | None
    intercept: float
    terms: list[str]
    coefficients: list[float]
    references: dict[str, str]
    effects: list[dict[str, Any]] | None
    cost_history: list[float]
    training: dict[str, Any]
    inference: dict[str, Any] | None
    inference_note: str | None
    columns: list[dict[str, Any]]
    warnings: list[dict[str, Any]]


class Predictions(Reply):
    """A value for each row: a number, ISO 8601 text for a date, or None with a warning."""

    model_id: str
    predictions: list[Any]
    lower: list[Any]  # Only with `interval`, as is `upper`.
    upper: list[Any]
    baseline: float  # Only with `explain`, as is `contributions`.
    contributions: dict[str, list[float | None]]
    warnings: list[dict[str, Any]]


class Evaluation(Reply):
    """A model's scores on labelled rows."""

    model_id: str
    metrics: dict[str, Any]
    against: dict[str, Any]  # Only with `against`, as are `better` and `comparison`.
    better: str | None
    comparison: dict[str, Any]
    warnings: list[dict[str, Any]]


class Drift(Reply):
    """What has moved since training.

    `drifted` names features. `target`, `error` and `metrics` are None without labels.
    """

    model_id: str
    rows: int
    drifted: list[str]
    columns: list[dict[str, Any]]
    target: dict[str, Any] | None
    error: dict[str, Any] | None
    metrics: dict[str, Any] | None
    warnings: list[dict[str, Any]]


class Alias(Reply):
    name: str
    alias: str
    version: int
    model_id: str


class MovedAlias(Alias):
    previous_version: int | None
