"""The limits on one call, and the meter that holds a running job to them."""

from pydantic import BaseModel, ConfigDict, Field

from fitline.errors import Refusal, TooLarge

MB = 1 << 20


class Limits(BaseModel):
    model_config = ConfigDict(frozen=True)

    max_body_bytes: int = Field(
        4096 * MB, gt=0, description="Bytes in a request body, before and after decompression."
    )
    max_buffered_bytes: int = Field(
        256 * MB,
        gt=0,
        description="Bytes that cannot be streamed: a JSON document, an unpacked xlsx, "
        "an Arrow batch, a Parquet page or one line of text.",
    )
    max_nesting: int = Field(16, ge=8, le=200, description="Levels of nesting in JSON.")
    max_columns: int = Field(10_000, gt=0, description="Columns in a table.")
    max_terms: int = Field(2_500, gt=0, description="Terms in a model.")
    max_levels: int = Field(100_000, gt=0, description="Levels of one category.")
    max_iterations: int = Field(1_000_000, gt=0, description="Largest `num_iterations`.")
    max_work: float = Field(1e13, gt=0, description="Estimated multiplications in one fit.")

    def enforce(self, limit: str, amount: float, what: str, remedy: str) -> None:
        """Refuse `amount` if it is past the setting called `limit`."""
        allowed = getattr(self, limit)
        if amount > allowed:
            kind = TooLarge if limit.endswith("bytes") else Refusal
            raise kind(
                "limit_exceeded",
                f"{what}: {amount:.15g} is past {limit} = {allowed:.15g}. {remedy}, "
                f"or have the operator raise FITLINE_{limit.upper()}.",
                {"limit": limit, "allowed": allowed},
            )


class Meter:
    """Told of a job's costs before they are run up, so that it can stop the job."""

    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self._work = 0.0

    def spend(self, multiplications: float) -> None:
        """Announce work that the job is about to do, which counts towards `max_work`."""
        self._work += multiplications
        self.limits.enforce(
            "max_work",
            self._work,
            "Estimated work for this fit",
            "Use fewer terms, folds or iterations",
        )
        self.check()

    def hold(self, purpose: str, size: int) -> None:
        """Announce that the job is about to keep `size` bytes in all for `purpose`."""

    def check(self) -> None:
        """Let the job be stopped here, or made to wait its turn. Long loops call it often."""
