"""Thousands of levels are read in bulk. They must come out as a few do, one by one."""

from unittest.mock import patch

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from fitline.tables.cells import categories, levels
from fitline.tables.cells.columns import Column
from fitline.tables.names import match_key

PIECES = [*"aAbB013-. \t\0\x1f?ßéÉ\u00a0\u0301\uff41", "SS", ".0", "NA", "null", "e"]
texts = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
cases = st.sampled_from(["fold", "words", "keep"])
columns = st.builds(
    Column,
    name=st.just("id"),
    kind=st.just("category"),
    level_case=cases,
    declared=st.booleans(),
    code_digits=st.sampled_from([0, 3]),
    na_values=st.sampled_from([None, ("b",)]),
)


def read(cells, column):
    codes, names, counts = categories.read_levels(pl.Series(cells, dtype=pl.String), column)
    assert len(set(names)) == len(names)
    return [None if np.isnan(code) else names[int(code)] for code in codes], counts


@settings(max_examples=300)
@given(st.lists(texts | st.none(), min_size=2, max_size=60), columns)
def test_cells_get_the_same_levels(cells, column):
    with patch.object(categories, "MANY", 1):
        in_bulk = read(cells, column)
    assert in_bulk == read(cells, column)


@settings(max_examples=200)
@given(st.lists(texts, min_size=1, max_size=60, unique=True), cases)
def test_spellings_get_the_same_keys_and_order(spellings, case):
    with patch.object(levels, "MANY", 1):
        keys = levels.level_keys(spellings, case)
        ordered = levels.in_level_order(tuple(spellings), Column("id", "category"))
    assert levels.match_keys(pl.Series(spellings)).to_list() == list(map(match_key, spellings))
    assert list(ordered) == sorted(spellings, key=levels.level_order)
    pairs = {(keys[each], levels.level_key(each, case)) for each in spellings}
    assert len(pairs) == len(set(keys.values())) == len({own for _, own in pairs})


def test_misspelt_ids_among_thousands_join_their_level(server):
    ids = [f"Shop {number}" for number in range(3000)]
    shops = [*ids, *ids, "SHOP 7", " Shop  8.", "NA"]
    y = [*range(3000), *range(3000), 7, 8, 0]
    model = server.fit(data={"shop": shops, "y": y}, formula="y ~ C(shop)", na_values=["NA"])
    assert len(model["terms"]) == 2999
    predicted = server.predict(model, data={"shop": [*shops[:-1], "Shop 3000"]})["predictions"]
    assert predicted[-1] is None
    np.testing.assert_allclose(predicted[:-1], y[:-1], atol=1e-7)


def test_a_level_that_comes_late_is_read():
    cells = ["a", None, "b"] * 4000 + ["c"]
    assert read(cells, Column("id", "category")) == (cells, {"a": 4000, "b": 4000, "c": 1})
