"""The survey of each column of a table, over some of its blocks."""

from collections import Counter
from collections.abc import Iterable

from fitline.cores import side_by_side
from fitline.tables.cells.arrays import is_text
from fitline.tables.cells.survey import Survey, survey
from fitline.tables.names import match_key
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table

Surveys = dict[tuple[str, int], Survey]  # By name and, among equal names, occurrence.


def survey_tables(
    named: list[str] | None, read_options: ReadOptions, tables: Iterable[Table]
) -> Surveys:
    """Survey the named columns or, with None, all. The others get an empty survey."""
    wanted = None if named is None else set(map(match_key, named))
    return add_surveys(_survey_table(table, wanted, read_options) for table in tables)


def _survey_table(table: Table, wanted: set[str] | None, read_options: ReadOptions) -> Surveys:
    def survey_column(at: int) -> Survey:
        if wanted is not None and match_key(table.names[at]) not in wanted:
            return Survey()
        return survey(table.column(at), table, read_options.na_values)

    # Text takes milliseconds, mostly in polars. Numbers take less than handing them over would.
    texts = [at for at in range(len(table.names)) if is_text(table.column(at))]
    of_texts = dict(zip(texts, side_by_side(survey_column, texts), strict=True))
    seen: Counter[str] = Counter()
    surveys = {}
    for at, name in enumerate(table.names):
        seen[name] += 1
        surveys[name, seen[name]] = of_texts[at] if at in of_texts else survey_column(at)
    return surveys


def add_surveys(parts: Iterable[Surveys]) -> Surveys:
    total: Surveys = {}
    for part in parts:
        total |= {key: total[key] + found if key in total else found for key, found in part.items()}
    return total
