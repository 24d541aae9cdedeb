"""The options of a fit."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

MAX_DEGREE = 30
MAX_FORMULA_LENGTH = 100_000
LossName = Literal["squared", "huber", "logistic", "poisson", "gamma"]
Names = Annotated[list[str], Field(max_length=100_000)]


class FitOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    target: str | None = Field(None, description="The column to predict.")
    features: Names | None = Field(
        None, min_length=1, description="The columns to predict from; by default all usable ones."
    )
    exclude: Names = Field([], description="Columns to leave out of the default features.")
    formula: str | None = Field(
        None,
        min_length=1,
        description="The target and the terms, such as log(price) ~ size*zone. It stands in for "
        "target, features, degree and interactions. auto, with a target, finds the terms.",
    )
    weight_column: str | None = Field(None, description="The column of row weights.")
    categorical: Names = Field([], description="Further columns to read as categories.")
    missing: Literal["auto", "drop", "mean", "indicator", "error"] = Field(
        "auto",
        description="What to do with rows that lack a value. auto drops them if they are at most "
        "a quarter; else it is indicator, which gives missing values a term of their own.",
    )

    loss: LossName | None = Field(
        None,
        description="What the fit minimises: squared, or logistic for a text target of two values. "
        "huber resists outliers, poisson is for counts and gamma for positive amounts.",
    )
    positive: str | None = Field(
        None,
        max_length=1000,
        description="The value whose probability logistic predicts; by default the later one.",
    )

    degree: Annotated[int, Field(ge=1, le=MAX_DEGREE)] | Literal["auto"] = Field(
        1, description="Highest power of each numeric feature, or auto to cross-validate it."
    )
    interactions: bool = Field(False, description="Add products of numeric features.")
    fit_intercept: bool = Field(True, description="Fit a constant term.")
    alpha: Annotated[float, Field(ge=0, le=1e100)] | Literal["auto"] = Field(
        0.0, description="Strength of the penalty, or auto to cross-validate it."
    )
    l1_ratio: float = Field(0.0, ge=0, le=1, description="0 is ridge, 1 is lasso.")
    normalize: bool = Field(True, description="Descend and penalise on standardised terms.")

    optimizer: Literal["auto", "gd"] | None = Field(
        None, description="gd if learning_rate or momentum is given, else auto."
    )
    learning_rate: float | None = Field(
        None, gt=0, description="Step of gd; by default from the data's curvature."
    )
    momentum: float | None = Field(None, ge=0, lt=1, description="Heavy-ball term of gd.")
    num_iterations: int = Field(1000, ge=1, le=10**15, description="Steps of gd; a cap for auto.")
    tolerance: float | None = Field(
        None, ge=0, description="Stop once the gradient is below this share of the first one."
    )
    target_cost: float | None = Field(None, ge=0, description="Stop once the cost is below this.")
    init: Literal["zeros", "random"] = Field("zeros", description="Where descent starts.")

    test_size: float = Field(0.0, ge=0, lt=1, description="Share of rows held out.")
    cv: int | None = Field(None, ge=2, le=1000, description="Number of cross-validation folds.")
    shuffle: bool = Field(True, description="Hold out random rows, not the last ones.")
    order_by: str | None = Field(
        None, description="A date or number. The latest rows are held out, and folds go forward."
    )
    cluster: str | None = Field(
        None, description="A column that groups rows, for clustered errors. No split parts a group."
    )
    refit: bool | None = Field(
        None, description="Train on all rows once the holdout is scored; by default with order_by."
    )
    seed: int = Field(0, ge=0, lt=2**53, description="Drives splits and a random start.")

    std_errors: Literal["classical", "robust"] = Field(
        "classical", description="robust (HC3) allows for noise that varies from row to row."
    )
    confidence: float = Field(0.95, gt=0, lt=1, description="Level of the confidence limits.")
    keep_sample: bool = Field(True, description="Keep a sample of rows with the model, for plots.")

    @field_validator("positive", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> object:
        """JSON may give the value as its rows have it: a number, true or false."""
        return str(value).lower() if isinstance(value, int | float) else value

    @model_validator(mode="after")
    def _positive_needs_logistic(self) -> Self:
        if self.positive is not None and self.loss not in (None, "logistic"):
            raise ValueError(f"positive is for loss logistic, not {self.loss}. Leave it out")
        return self

    @model_validator(mode="after")
    def _rate_needs_gd(self) -> Self:
        if self.optimizer == "auto" and (self.learning_rate is not None or self.momentum):
            raise ValueError(
                "optimizer auto picks its own step and momentum. Leave out learning_rate and "
                "momentum, or choose optimizer gd"
            )
        return self

    @model_validator(mode="after")
    def _formula_says_it_all(self) -> Self:
        names_features = self.features and not self.searches
        if self.formula and (names_features or self.degree != 1 or self.interactions):
            raise ValueError(
                "a formula stands in for features, degree and interactions. Leave those out, and "
                "write them in it, as in y ~ poly(a, 2) + a:b"
            )
        return self

    @property
    def searches(self) -> bool:
        """Whether the formula is to be found."""
        return self.formula == "auto"

    @property
    def refits(self) -> bool:
        return self.order_by is not None if self.refit is None else self.refit

    @property
    def wants_robust_errors(self) -> bool:
        return self.std_errors == "robust" or self.cluster is not None

    @property
    def method(self) -> Literal["auto", "gd"]:
        """The optimizer, as resolved."""
        tuned = self.learning_rate is not None or self.momentum is not None
        return self.optimizer or ("gd" if tuned else "auto")

    @property
    def tunes(self) -> bool:
        """Whether cross-validation is to choose the degree or the penalty."""
        return "auto" in (self.degree, self.alpha)

    @property
    def folds(self) -> int:
        """1 without cross-validation."""
        return self.cv or (5 if self.tunes else 1)
