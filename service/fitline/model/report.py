"""The shape of what a fit reports. A figure that is undefined is null.

This is the public reply, and stored models hold it. A new member must be `NotRequired`, or be
filled in by `record.upgrades`.
"""

from typing import Annotated, Any, Literal, NotRequired

import numpy as np
from pydantic import AfterValidator, GetPydanticSchema
from typing_extensions import TypedDict

from fitline.arrays import Floats
from fitline.errors import Notice
from fitline.options import LossName
from fitline.tables.cells.columns import Kind

# A list of numbers in JSON, and an array in memory.
Vector = Annotated[
    Floats,
    GetPydanticSchema(lambda _, schema_of: schema_of(list[float])),
    AfterValidator(np.array),
]


class Metrics(TypedDict):
    """logistic, poisson and gamma add the mean `deviance` and `d2`; logistic adds the rest too.

    `bias`, the mean of prediction minus target, is given for new rows only.
    """

    rows: int
    mse: float | None
    rmse: float | None
    mae: float | None
    r2: float | None
    bias: NotRequired[float | None]
    deviance: NotRequired[float | None]
    d2: NotRequired[float | None]
    log_loss: NotRequired[float | None]
    accuracy: NotRequired[float]
    auc: NotRequired[float | None]


class AllMetrics(TypedDict):
    train: Metrics
    test: Metrics | None
    cv: Metrics | None


class Candidate(TypedDict):
    """Its cross-validated errors. It is judged by `deviance` or `mae` if it has one, else by `mse`.

    `std_error` is that of the figure which it is judged by, over the folds.
    """

    degree: int
    alpha: float
    mse: float | None
    deviance: NotRequired[float | None]
    mae: NotRequired[float | None]
    std_error: float | None


class Training(TypedDict):
    optimizer: Literal["auto", "gd"]
    initial_cost: float | None
    iterations: int
    converged: bool
    stop_reason: str
    optimality_gap: float | None
    options: dict[str, Any]
    candidates: list[Candidate] | None
    huber_threshold: NotRequired[float]


class CoefficientInference(TypedDict):
    std_error: float | None
    t: float | None
    p_value: float | None
    lower: float | None
    upper: float | None


class Inference(TypedDict):
    std_errors: Literal["classical", "robust", "clustered"]
    clusters: int | None
    residual_std: float
    df_residual: int
    confidence: float
    adjusted_r2: float | None
    f: float | None
    f_p_value: float | None
    aic: float | None
    bic: float | None
    intercept: CoefficientInference | None
    coefficients: list[CoefficientInference]


class Feature(TypedDict):
    """`low` and `high` bound the training rows, in `unit`. The first level is the reference."""

    name: str
    kind: Kind
    unit: str | None
    low: float | None
    high: float | None
    levels: list[str] | None


class Effect(TypedDict):
    """A variable, or a product of some. `importance` is the standard deviation of what it adds."""

    name: str
    importance: float
    p_value: float | None


class Report(TypedDict):
    target: str
    features: list[str]
    loss: LossName
    positive: str | None
    formula: str
    equation: str
    equation_note: str | None
    intercept: float
    terms: list[str]
    coefficients: Vector
    references: dict[str, str]
    effects: list[Effect] | None
    metrics: AllMetrics
    cost_history: Vector
    training: Training
    inference: Inference | None
    inference_note: str | None
    columns: list[Feature]
    warnings: list[Notice]
