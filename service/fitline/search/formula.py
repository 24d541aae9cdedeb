"""formula=auto: the formula that the search finds, bound to the table like any other."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.design.formula.binding import bind, column_finder
from fitline.design.formula.syntax import parse
from fitline.design.formula.tokens import written_name
from fitline.design.schema import Schema
from fitline.design.shape import Shape
from fitline.errors import Notice
from fitline.limits import Meter
from fitline.model.describe import written_smooth
from fitline.model.losses import Loss
from fitline.passes.draw import Draw
from fitline.search.candidates import Candidates, seasons_of
from fitline.search.terms import Found, find_terms

_NOTHING = Notice(
    code="nothing_found",
    message="No column predicts the target better than chance would, so the model is little more "
    "than its mean. Send more rows, or other columns.",
)


@dataclass(frozen=True, eq=False)
class FoundFormula:
    schema: Schema
    shape: Shape
    draw: Draw  # In that schema's variables.
    notices: tuple[Notice, ...]


def find_formula(
    schema: Schema, draw: Draw, loss: Loss, keeps_features: bool, meter: Meter
) -> FoundFormula:
    """Search for a formula. Features that no term uses are dropped, unless `keeps_features`."""
    candidates = Candidates.of(schema, draw, seasons_of(schema, draw))
    found = find_terms(candidates, loss, meter)
    seasons = candidates.placer.schema.computed
    used = [each for at, each in enumerate(seasons, len(schema.features)) if at in found.variables]
    if len(used) < len(seasons):
        # A season holds its date's curve to few knots, so without it the curve may show more.
        fewer = Candidates.of(schema, draw, used)
        if any(fewer.term_of(at) != candidates.term_of(at) for at in range(len(schema.features))):
            candidates, found = fewer, find_terms(fewer, loss, meter)
    return _bound(found, candidates, keeps_features, meter)


def _bound(
    found: Found, candidates: Candidates, keeps_features: bool, meter: Meter
) -> FoundFormula:
    schema, draw = candidates.placer.schema, candidates.placer.draw
    written = [written_name(column.name) for column in schema.features]
    written += (variable.column.name for variable in schema.computed)
    terms = [written[variable] for variable in found.lines]
    terms += (written_smooth(term, written) for term in found.smooths)
    formula = parse(f"y ~ {' + '.join(terms)}")

    used = {feature for at in found.variables for feature in schema.variables[at].features}
    kept = [each for at, each in enumerate(schema.features) if keeps_features or at in used]
    bound = bind(formula, column_finder(formula, kept), (), meter.limits, kept)
    response = replace(schema.response, transform=found.transform)
    chosen = replace(schema, features=bound.features, computed=bound.computed, response=response)

    positions = {variable: at for at, variable in enumerate(schema.variable_columns)}
    own_draw = _of_variables(draw, [positions[column] for column in chosen.variable_columns])
    return FoundFormula(chosen, bound.shape, own_draw, (_NOTHING,) if found.is_nothing else ())


def _of_variables(draw: Draw, variables: list[int]) -> Draw:
    rows = draw.rows
    levels = {new: rows.levels[old] for new, old in enumerate(variables) if old in rows.levels}
    with_target = np.array([*variables, -1])
    return replace(
        draw,
        rows=replace(rows, x=rows.x[:, variables], levels=levels),
        low=draw.low[with_target],
        high=draw.high[with_target],
    )
