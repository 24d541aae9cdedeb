"""The pass that summarises a loss's working rows, in the frame that the first summary settled."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from fitline.design.rows import Rows
from fitline.limits import Meter
from fitline.passes.columns import Columns
from fitline.passes.extent import Extent
from fitline.passes.frame import Frame
from fitline.passes.gram import gram_of
from fitline.passes.summary import Part


@dataclass(frozen=True, eq=False)
class WorkingSums:
    part: Part
    cost: float  # These two are summed with the rows' own weights, not the working ones.
    weight: float
    target_low: float
    target_high: float

    def __add__(self, other: "WorkingSums") -> "WorkingSums":
        return WorkingSums(
            self.part + other.part,
            self.cost + other.cost,
            self.weight + other.weight,
            min(self.target_low, other.target_low),
            max(self.target_high, other.target_high),
        )


@dataclass(frozen=True, slots=True)
class WorkingPass:
    """It takes rows that are recoded for the frame. Its sums are None until it sees one."""

    frame: Frame
    extent: Extent  # Of all the rows, which is known, so the pass need not measure it.
    to_working_rows: Callable[[Rows], tuple[Rows, float]]  # It gives their total cost too.
    meter: Meter
    numbers_rows = False

    def start(self) -> WorkingSums | None:
        return None

    def add(self, sums: WorkingSums | None, rows: Rows, first_row: int) -> WorkingSums | None:
        frame, design = self.frame, self.frame.design
        self.meter.spend(len(rows) * (len(design.dense_positions) ** 2 / 2 + 100))
        self.meter.spend(design.width**3 / 3)
        working, cost = self.to_working_rows(rows)
        gram = gram_of(frame, working, sums.part.gram if sums else None, self.meter)
        group_sums = None
        if frame.absorbed is not None:
            columns = Columns(frame, working, working.weights, self.meter)
            groups = frame.groups_of(rows.x[:, frame.absorbed])
            group_sums = columns.sums_by_group(groups, frame.group_count)
        part = Part(replace(self.extent, rows=len(rows)), gram, 0.0, group_sums)
        weight = len(rows) if rows.weights is None else float(rows.weights.sum())
        own = WorkingSums(part, cost, weight, float(rows.y.min()), float(rows.y.max()))
        return self.merge(sums, own)

    def merge(self, first: WorkingSums | None, second: WorkingSums | None) -> WorkingSums | None:
        return first + second if first and second else first or second
