"""The columns and the terms that a fit's options ask for, whether or not they have a formula."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fitline.design.formula.binding import bind, column_finder, find_name, target_of
from fitline.design.formula.syntax import Formula, is_name, leaves_of, parse
from fitline.design.response import Response
from fitline.design.schema import Schema
from fitline.design.shape import Shape
from fitline.errors import Misread, Notice, Refusal, quote
from fitline.limits import Limits
from fitline.options import FitOptions
from fitline.tables.cells.columns import Column
from fitline.tables.names import match_key

# Settles how columns are read, for options that have no formula.
SchemaMaker = Callable[[FitOptions], tuple[Schema, list[Notice]]]


@dataclass(frozen=True)
class Resolved:
    schema: Schema
    shape: Shape
    options: FitOptions  # With what a formula says of the intercept.
    notices: list[Notice]


@dataclass(frozen=True)
class Specification:
    """The model that the options ask for, before it has met the table."""

    options: FitOptions
    limits: Limits

    @cached_property
    def formula(self) -> Formula | None:
        """None for formula=auto too, which starts from the same columns as no formula."""
        text = self.options.formula
        return parse(text) if text and not self.options.searches else None

    def named_columns(self) -> list[str] | None:
        """All the columns that the fit may read; None if it may read any."""
        options, formula = self.options, self.formula
        if formula.has_dot() if formula else not options.features:
            return None
        named = formula.names() if formula else options.features or []
        roles = (options.target, options.weight_column, options.order_by, options.cluster)
        return [*named, *filter(None, roles)]

    def resolve(self, names: Sequence[str], make: SchemaMaker, has_target: bool = True) -> Resolved:
        """`names` are the table's columns. Arrays have their target apart from those."""
        options = self.options
        features = set(map(match_key, options.features or ()))
        if options.cluster and match_key(options.cluster) not in features:
            options = options.model_copy(update={"exclude": [*options.exclude, options.cluster]})
        if self.formula:
            options = options.model_copy(
                update={"target": self._target(self.formula, names, has_target)}
            )
            resolved = self._by_formula(self.formula, options, names, make, not has_target)
        else:
            schema, notices = make(options)
            resolved = Resolved(schema, self._polynomial(schema), self.options, notices)
        if not (options.order_by or options.cluster):
            return resolved
        order, cluster = _order_column(options, make), _cluster_column(options, make)
        return replace(resolved, schema=replace(resolved.schema, order=order, cluster=cluster))

    def _polynomial(self, schema: Schema) -> Shape:
        """The one that was asked for or, for degree=auto, the highest that is worth trying."""
        numbers = [at for at, column in enumerate(schema.features) if column.kind != "category"]
        degree, interactions = self.options.degree, self.options.interactions
        if degree == "auto":
            sizes = {
                each: Shape.count_polynomial(len(numbers), each, interactions)
                for each in range(2, 11)
            }
            worth_trying = (
                each for each, size in sizes.items() if size <= (500 if each <= 3 else 100)
            )
            degree = max(worth_trying, default=1)
        terms = Shape.count_polynomial(len(numbers), degree, interactions)
        if not self.options.searches:  # The search keeps to a few of them.
            self.limits.enforce("max_terms", terms, "Terms", "Use fewer features or a lower degree")
        return Shape.polynomial(len(schema.features), numbers, degree, interactions)

    def _target(self, formula: Formula, names: Sequence[str], has_target: bool) -> str:
        leaf, _ = target_of(formula)
        target = names[find_name(formula, leaf, names)] if has_target else leaf.token.value
        if self.options.target is not None and match_key(self.options.target) != match_key(target):
            problem = f"the target is {quote(target)}, but `target` names another. Leave that out."
            raise formula.mistake(leaf, problem, "invalid_option")
        return target

    def _by_formula(
        self,
        formula: Formula,
        options: FitOptions,
        names: Sequence[str],
        make: SchemaMaker,
        is_array: bool,
    ) -> Resolved:
        named, removed, categories = _columns_named(formula, names, options.target)
        options = options.model_copy(update={"categorical": [*options.categorical, *categories]})
        schemas: list[Schema] = []
        notices: list[Notice] = []
        if formula.has_dot():
            excluded = {"exclude": [*options.exclude, *removed]}
            schema, notices = make(options.model_copy(update=excluded))
            schemas.append(schema)
        others = schemas[0].features if schemas else ()
        if named:
            schemas.append(make(options.model_copy(update={"features": named, "exclude": []}))[0])
        columns = {name: Column(name) for name in removed}  # These are never read.
        columns |= {column.name: column for schema in schemas for column in schema.features}
        # Later arrays are read by position, so a model of one keeps all its columns, in order.
        kept = make(options)[0].features if is_array else ()
        find = column_finder(formula, list(columns.values()))
        bound = bind(formula, find, others, self.limits, kept)

        _, transform = target_of(formula)
        if transform and schemas[0].target.kind != "number":
            raise formula.mistake(formula.left, f"a {schemas[0].target.kind} has no {transform}.")
        response = Response(transform, bound.offset)
        schema = replace(
            schemas[0], features=bound.features, computed=bound.computed, response=response
        )
        return Resolved(schema, bound.shape, self._with_intercept(bound.has_intercept), notices)

    def _with_intercept(self, has_intercept: bool | None) -> FitOptions:
        if has_intercept is None:
            return self.options
        is_given = "fit_intercept" in self.options.model_fields_set
        if is_given and has_intercept != self.options.fit_intercept:
            raise Refusal(
                "invalid_option",
                "The formula and `fit_intercept` disagree about the intercept. Leave that out.",
            )
        return self.options.model_copy(update={"fit_intercept": has_intercept})


def _columns_named(
    formula: Formula, names: Sequence[str], target: str | None
) -> tuple[list[str], list[str], list[str]]:
    """The columns on the right: those to read, those only taken away, and those only in C()."""
    taken_away, in_categories = formula.taken_away(), formula.category_names()
    named: dict[str, None] = {}
    removed, categories = set(), set()
    for leaf in filter(is_name, leaves_of(formula.right)):
        name = names[find_name(formula, leaf, names)]
        if leaf in taken_away:
            removed.add(name)
        elif name == target:
            raise formula.mistake(leaf, "the target cannot also predict itself. Take it out.")
        else:
            named[name] = None
        if leaf.token.value in in_categories:
            categories.add(name)
    return list(named), sorted(removed), sorted(categories)


def _order_column(options: FitOptions, make: SchemaMaker) -> Column | None:
    if options.order_by is None:
        return None
    only_this = {"features": [options.order_by], "exclude": [], "categorical": []}
    (column,) = make(options.model_copy(update=only_this))[0].features
    if column.kind == "category":
        raise Misread(
            "invalid_option",
            f"`order_by` needs dates or numbers, but {quote(column.name)} is a category. "
            "Choose another column.",
            {"option": "order_by", "column": column.name},
        )
    return column


def _cluster_column(options: FitOptions, make: SchemaMaker) -> Column | None:
    if options.cluster is None:
        return None
    only_this = {"features": [options.cluster], "exclude": [], "categorical": [options.cluster]}
    return make(options.model_copy(update=only_this))[0].features[0]
