"""Models to export, each with rows that it must predict and rows that it must not."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone
from itertools import product

import numpy as np

ROWS = 120
DOUBLE = "DOUBLE PRECISION"
AWKWARD = [
    "it's",
    'say "hi"',
    "back\\slash",
    "\\'); DROP TABLE t; --",
    "100%",
    "Évry",
    "北京",
    "?x",
]


@dataclass
class Case:
    """`columns` has each one's SQL type and training values; `extra`, more rows to predict."""

    columns: dict
    options: dict = field(default_factory=dict)
    extra: dict = field(default_factory=dict)
    nulls: int = 0


def normal(seed, mean=0.0, spread=1.0):
    return np.random.default_rng(seed).normal(mean, spread, ROWS).tolist()


def choice(seed, values):
    return [values[at] for at in np.random.default_rng(seed).integers(len(values), size=ROWS)]


def holes(values, step):
    return [None if row % step == 1 else value for row, value in enumerate(values)]


DAYS = [date(1899, 12, 30) + timedelta(607 * row) for row in range(ROWS)]
STAMPS = [
    datetime(2024, 2, 27, tzinfo=timezone(timedelta(minutes=minutes))) + timedelta(hours=1.37 * row)
    for row, minutes in enumerate(choice(0, [0, 330, -210, 60]))
]
OPTIONS = {
    "cubic in years": Case({"year": ("INTEGER", list(range(1905, 2025)))}, {"degree": 3}),
    "large integers": Case(
        {"a": ("INTEGER", choice(1, range(2 * 10**9, 2 * 10**9 + 99))), "b": (DOUBLE, normal(2))},
        {"degree": 3, "interactions": True},
        {"a": [None, 1], "b": [1.0, None]},
        nulls=2,
    ),
    "logistic, as far as certainty": Case(
        {"a": (DOUBLE, normal(1)), "zone": ("TEXT", choice(2, ["p", "q"]))},
        {"loss": "logistic"},
        {"a": [1e6, -1e6, None], "zone": ["p", "q", "p"]},
        nulls=1,
    ),
    **{
        f"{loss} with an offset": Case(
            {"a": (DOUBLE, normal(1)), "time": (DOUBLE, normal(2, 10))},
            {"loss": loss, "formula": "y ~ poly(a, 2) + offset(log(time))"},
            {"a": [0.5, None], "time": [0.0, 1.0]},
            nulls=2,
        )
        for loss in ("poisson", "gamma", "huber")
    },
    "curves, a surface and shrunken levels": Case(
        {
            "a": (DOUBLE, normal(1)),
            "b": ("INTEGER", choice(2, range(9))),
            "zone": ("TEXT", choice(3, ["north", "south", "west"])),
            "arm": ("TEXT", choice(4, ["p", "q"])),
        },
        {"formula": "y ~ s(a) + s(a, b, k=4) + s(b):zone + s(zone) + s(zone, arm)"},
        {
            "a": [9.0, -9.0, 0.0, None, 0.0],
            "b": [3, 20, 1, 1, 1],
            "zone": ["north", "west", "east", "west", None],
            "arm": ["p", "r", "q", "p", "p"],
        },
        nulls=2,
    ),
    "curves with gaps": Case(
        {
            "a": (DOUBLE, holes(normal(1, 30), 3)),
            "zone": ("TEXT", holes(choice(3, ["north", "south", "west"]), 4)),
        },
        {"formula": "y ~ s(log(a))*s(zone)", "missing": "indicator"},
        {"a": [None, 30.0, -1.0], "zone": [None, "east", "west"]},
        nulls=1,
    ),
    "a trend and its seasons": Case(
        {"day": ("DATE", list(map(str, DAYS)))},
        {"formula": "y ~ s(day, k=5) + s(month(day)) + s(day, k=3):weekday(day)"},
        {"day": ["1850-01-01", "2222-02-22", None]},
        nulls=1,
    ),
    "months": Case(
        {"month": ("TEXT", [f"{1990 + row // 12}-{row % 12 + 1:02}" for row in range(ROWS)])},
        extra={"month": ["2024-12", None]},
        nulls=1,
    ),
    "found": Case(
        {
            "a": (DOUBLE, sorted(normal(1))[::-1][:60] + normal(2)[:60]),
            "zone": ("TEXT", ["p"] * 100 + ["q", "p"] * 10),
        },
        {"formula": "auto", "target": "y"},
        {"a": [50.0, None], "zone": ["r", None]},
    ),
    "no intercept": Case({"a": (DOUBLE, normal(1, -50))}, {"fit_intercept": False, "degree": 2}),
    "a weight of zero": Case(
        {"a": (DOUBLE, normal(1))}, {"alpha": 1e6, "l1_ratio": 1}, {"a": [None]}, nulls=1
    ),
    "awkward text": Case(
        {'a "b" \\ c': (DOUBLE, normal(1)), "it's; --": ("TEXT", choice(2, AWKWARD))},
        extra={'a "b" \\ c': [0.5] * 4, "it's; --": ["IT'S", "ÉVRY", "unseen", None]},
        nulls=2,
    ),
    "names like comments": Case(
        {
            name: (DOUBLE, normal(at))
            for at, name in enumerate(["a */", "/* b", "[c]", "d --", "e/"])
        }
    ),
    "names that the graph uses": Case(
        {"prediction": (DOUBLE, normal(1)), "t0": ("TEXT", choice(2, ["İzmir", "Izmir", "ısı"]))}
    ),
    "categories alone": Case(
        {
            "floor": ("INTEGER", choice(1, [-1, 2, 10])),
            "grade": (DOUBLE, choice(2, [1.0, 2.5, 3.0])),
            "lift": ("BOOLEAN", choice(3, [True, False])),
            "town": ("TEXT", ["Rome"] * ROWS),
        },
        {"categorical": ["floor", "grade", "lift", "town"]},
        {"floor": [3, 2], "grade": [1.0, 1.0], "lift": [True, True], "town": ["Rome", "Oslo"]},
        nulls=2,
    ),
    "flags": Case(
        {"lift": ("BOOLEAN", choice(1, [True, False])), "pool": ("INTEGER", choice(2, [0, 1]))},
        {"interactions": True},
        {"lift": [True, None], "pool": [-3, 1]},
        nulls=1,
    ),
    "filled": Case(
        {
            "a": (DOUBLE, holes(normal(1, 30), 7)),
            "b": ("INTEGER", holes(choice(2, range(9)), 5)),
            "zone": ("TEXT", holes(choice(3, ["north", "south", "west"]), 4)),
        },
        {"missing": "mean", "degree": 2, "interactions": True},
        {"a": [None, 30.0], "b": [None, 1], "zone": [None, "east"]},
        nulls=1,
    ),
    "indicators": Case(
        {
            "a": (DOUBLE, holes(normal(1, 30), 3)),
            "b": (DOUBLE, normal(2)),
            "zone": ("TEXT", holes(choice(3, ["north", "south", "west"]), 4)),
        },
        {"degree": 2},
        {"a": [None, 30.0], "b": [None, 1.0], "zone": [None, "east"]},
        nulls=1,
    ),
    "every level": Case(
        {"zone": ("TEXT", choice(3, ["north", "south", "west"]))}, {"fit_intercept": False}
    ),
    "straightened": Case(
        {"a": (DOUBLE, np.linspace(0, 2, ROWS).tolist()), "b": (DOUBLE, holes(normal(2), 9))},
        {"degree": "auto", "interactions": True, "missing": "mean"},
        {"a": [-9.0, -1.0, 2.5, 40.0], "b": [0.0, None, 7.0, -99.0]},
    ),
    "a category with no level": Case(
        {"a": (DOUBLE, normal(1)), "zone": ("TEXT", [None] * ROWS)},
        {"missing": "mean", "categorical": ["zone"]},
        {"a": [1.0], "zone": ["east"]},
        nulls=1,
    ),
    "dates": Case({"day": ("DATE", [*map(str, DAYS)])}, {"degree": 2}, {"day": [None]}, nulls=1),
    "timestamps": Case({"at": ("TIMESTAMPTZ", [stamp.isoformat() for stamp in STAMPS])}),
    "times": Case({"at": ("TIME", [str(stamp.time()) for stamp in STAMPS])}),
    "1,325 terms": Case(
        {f"c{at}": (DOUBLE, normal(at)) for at in range(50)},
        {"degree": 2, "interactions": True, "alpha": 1},
    ),
}

A = (DOUBLE, np.exp(normal(1)).tolist())
B = (DOUBLE, normal(2))
ZONE = ("TEXT", choice(3, ["north", "south", "west"]))
KIND = ("TEXT", choice(4, ["flat", "house"]))
AT = ("TIMESTAMPTZ", [stamp.isoformat() for stamp in STAMPS])
DAY = ("DATE", [*map(str, DAYS)])
WORDS = ["é" + "".join(letters) for letters in product("abcdefghijklm", repeat=3)][:2100]
TOWNS = [f"town {number}" for number in range(1200)] * 3


def formula(text, columns, extra=None, nulls=0, **options):
    return Case(columns, {"formula": text, **options}, extra or {}, nulls)


FORMULAS = {
    "logarithms": formula(
        "y ~ log(a) + log10(a + 1) + log1p(b / 9)",
        {"a": A, "b": B},
        {"a": [0.0, -0.5, -4.0, None, 1.0, 1.0, 1.0], "b": [0.0, 0.0, 0.0, 0.0, -9.0, -20.0, 0.0]},
        nulls=6,
    ),
    "log1p of small numbers": formula(
        "y ~ log1p(a / 1e7) + log1p(b / 1e12) + log1p(b^2 / 1e5)", {"a": A, "b": B}
    ),
    "roots and exponentials": formula(
        "y ~ sqrt(a) + exp(b) + abs(b)",
        {"a": A, "b": B},
        {"a": [0.0, -1.0, 1.0, 1.0], "b": [0.0, 0.0, -800.0, 800.0]},
        nulls=2,
    ),
    "arithmetic": formula(
        "y ~ I(n / m) + I(-a^-2 - b * 3) + I(a^0.5 * b^3) + I(a^-1.5 + log(m)^0)",
        {
            "a": A,
            "b": B,
            "n": ("INTEGER", choice(5, range(9))),
            "m": ("INTEGER", choice(6, [2, 7])),
        },
        {"a": [0.0, -1.0, 1.0, 1.0, 1.0], "b": [1.0] * 5, "n": [1] * 5, "m": [2, 2, 0, -2, 3]},
        nulls=4,
    ),
    "comparisons": formula(
        "y ~ I(n < 2) + I(n <= 3) + I(n > 6) + I(n >= 8) + I(n == 5) + I((n != 4) * (log(a) > b))",
        {"a": A, "b": B, "n": ("INTEGER", choice(5, range(9)))},
        {"a": [-1.0, 1.0], "b": [0.0, 0.0], "n": [1, None]},
        nulls=2,
    ),
    "powers of ten": formula(
        "y ~ I(log10(n) >= 3) + I(log10(n) > 5) + I(log10(n) == 15)",
        {"n": ("BIGINT", choice(1, [10**power for power in range(16)]))},
    ),
    "compared with text": formula(
        "y ~ I(zone == 'North') + I(zone != 'west'):b + I(day >= '1999-01-01')",
        {"zone": ZONE, "b": B, "day": DAY},
        {"zone": ["NORTH", "east", None], "b": [1.0] * 3, "day": ["1999-01-01"] * 3},
        nulls=2,
    ),
    "nested as deeply as allowed": formula(
        "y ~ "
        + "log1p(1 + 2 * " * 12
        + "step1_1"
        + ")" * 12
        + " + "
        + "abs(1 - 2 / " * 12
        + "b"
        + ")" * 12,
        {"step1_1": A, "b": B},
        {"step1_1": [-9.0], "b": [1.0]},
        nulls=1,
    ),
    "nested arithmetic": formula(
        "log(y) ~ I("
        + "1 - a * (" * 11
        + "day"
        + ")" * 11
        + ") + I("
        + "1 + b / (" * 11
        + "a"
        + ")" * 11
        + ")",
        {"a": (DOUBLE, normal(1, 1, 0.1)), "b": B, "day": DAY},
    ),
    "polynomials": formula("y ~ poly(log(a), 3) + poly(b, 2):zone", {"a": A, "b": B, "zone": ZONE}),
    "months and weekdays": formula(
        "y ~ month(day) + weekday(day) + day",
        {"day": DAY},
        {"day": ["2000-02-29", "1900-03-01", "1969-12-31", "2100-02-28", None]},
        nulls=1,
    ),
    "hours": formula(
        "y ~ hour(at) + weekday(at) + month(at)",
        {"at": AT},
        {"at": [f"2024-03-01T{hour:02}:00:00+00:00" for hour in range(24)] + ["2024-07-01T00:00Z"]},
        nulls=1,
    ),
    "hours of a time": formula(
        "y ~ hour(at)", {"at": ("TIME", [str(stamp.time()) for stamp in STAMPS])}
    ),
    "months in a product, filled": formula(
        "log(y) ~ month(day) * kind + month(day):b",
        {"day": ("DATE", holes(DAY[1], 9)), "kind": KIND, "b": B},
        missing="indicator",
        alpha=0.1,
    ),
    "references": formula(
        "y ~ C(zone, ref='west') + C(n, ref=3) + I(n * b) + C(I(b > 0))",
        {"zone": ZONE, "n": ("INTEGER", choice(5, range(-2, 6))), "b": B},
        {"zone": ["west"] * 3, "n": [-3, 6, None], "b": [1.0] * 3},
        nulls=3,
    ),
    "products": formula(
        "y ~ zone * kind * b + zone:log(a)",
        {"zone": ZONE, "kind": KIND, "a": A, "b": B},
        {
            "zone": ["east", "north", None, "north"],
            "kind": ["flat", "barn", "flat", "flat"],
            "a": [1.0, 1.0, 1.0, -1.0],
            "b": [1.0] * 4,
        },
        nulls=4,
    ),
    "a product through the origin": formula(
        "y ~ 0 + zone:kind + zone:b", {"zone": ZONE, "kind": KIND, "b": B}
    ),
    "a rate": formula(
        "log(y) ~ offset(log(a)) + offset(b) + zone",
        {"a": A, "b": B, "zone": ZONE},
        {"a": [0.0, None, 1.0, 1.0], "b": [0.0, 0.0, 900.0, -900.0], "zone": ["west"] * 4},
        nulls=3,
    ),
    "log1p of the target": formula("log1p(y) ~ b", {"b": B}, {"b": [None]}, nulls=1),
    "root of the target": formula("sqrt(y) ~ b", {"b": B}, {"b": [-1e4, 1e4, None]}, nulls=1),
    **{
        f"a formula with missing={policy}": formula(
            "y ~ log(a) * zone + zone:kind + I(a / b) + I(kind == 'flat'):b",
            {
                "a": (DOUBLE, holes(A[1], 7)),
                "b": (DOUBLE, holes(B[1], 11)),
                "zone": ("TEXT", holes(ZONE[1], 5)),
                "kind": ("TEXT", holes(KIND[1], 6)),
            },
            {
                "a": [None, -1.0, 1.0, None, 1.0],
                "b": [None, 1.0, 0.0, 0.0, 1.0],
                "zone": [None, None, "west", "N/A", "east"],
                "kind": [None, "flat", "flat", "NULL", None],
            },
            nulls=3,
            missing=policy,
        )
        for policy in ("indicator", "mean")
    },
    "2,100 words as levels": formula(
        "y ~ C(spelling) + effect",
        {"spelling": ("TEXT", WORDS * 2), "effect": (DOUBLE, np.sin(np.arange(4200)).tolist())},
        {"spelling": ["ÉABC", "ézzz", None], "effect": [0.0] * 3},
        nulls=2,
    ),
    "1,200 levels": formula(
        "log(y) ~ C(town) + b",
        {
            "town": ("TEXT", holes(TOWNS, 701)),
            "b": (DOUBLE, np.sin(np.arange(len(TOWNS))).tolist()),
        },
        {"town": ["TOWN 7", "town 1200"], "b": [0.0, 0.0]},
        nulls=1,
        missing="indicator",
    ),
}


def stamps(pattern):
    return [
        int((datetime(2019, 1, 1) + timedelta(7.31 * row)).strftime(pattern)) for row in range(ROWS)
    ]


def marked(values, mark):
    return [mark if value is None else value for value in holes(values, 10)]


LISTED = {
    "a": (DOUBLE, marked(B[1], -1.5)),
    "zone": ("TEXT", marked(choice(3, ["None", "NA", "west"]), "none")),
    "floor": (DOUBLE, marked(choice(4, [1.0, 2.0]), 99.0)),
    "day": ("DATE", marked(DAY[1], "1900-01-01")),
}
ONE_LISTED_IN_EACH = {
    "a": [-1.5, 0.0, 0.0, 0.0],
    "zone": ["NA", "none", "NONE", "west"],
    "floor": [1.0, 1.0, 99.0, 1.0],
    "day": ["2000-01-01"] * 3 + ["1900-01-01"],
}
NA_VALUES = {"na_values": ["-1.5", "none", "99", "1900-01-01"], "categorical": ["floor"]}
CODED = {"age": ("INTEGER", marked(choice(1, range(20, 70)), -999))}
READING_RULES = {
    "na_values": Case(LISTED, NA_VALUES | {"missing": "drop"}, ONE_LISTED_IN_EACH, nulls=16),
    "na_values, filled": Case(LISTED, NA_VALUES | {"missing": "indicator"}, ONE_LISTED_IN_EACH),
    "missing codes": Case(CODED, nulls=12),
    "missing codes, filled": formula("y ~ log(age)", CODED, missing="indicator"),
    "NA as a level": Case(
        {"region": ("TEXT", holes(choice(1, ["NA", "EU", "AS"]), 9))},
        {"categorical": ["region"], "missing": "indicator"},
        {"region": ["na", "N/A", "NULL", "AF"]},
        nulls=1,
    ),
    "codes with zeros": Case(
        {"zip": ("TEXT", choice(1, ["00501", "01730", "90210", "00000"]))},
        extra={"zip": ["501", "0501", "1730.0", "0", "001730", "173"]},
        nulls=2,
    ),
    "compact months": Case(
        {"month": ("INTEGER", stamps("%Y%m"))}, extra={"month": [202013, 20200229, 2020]}, nulls=2
    ),
    "compact days": formula(
        "y ~ day + month(day)",
        {"day": (DOUBLE, [float(each) for each in stamps("%Y%m%d")])},
        {"day": [20230229.0, 18991231.0, 20200101.5, None, 2020010112.0, 202001011230.0]},
        nulls=4,
    ),
    "compact seconds": formula(
        "log(y) ~ at + hour(at) + month(at)",
        {"at": ("BIGINT", stamps("%Y%m%d%H%M%S"))},
        {"at": [20200101250000, 20200101126000, 2020010112300]},
        nulls=3,
    ),
    "case kept": Case(
        {"gene": ("TEXT", choice(1, ["AA", "Aa", "bb"]))},
        {"level_case": "keep"},
        {"gene": ["aa", "BB", "Aa"]},
        nulls=2,
    ),
    "case in codes alone": Case(
        {
            "code": (
                "TEXT",
                choice(1, ["aB3", "Ab3", "xY7", "cd5", "north", "North", "west", "WEST"]),
            )
        },
        extra={"code": ["AB3", "xy7", "cD5", "CD5", "NORTH"]},
        nulls=2,
    ),
    "case folded": Case(
        {"code": ("TEXT", choice(1, ["aB3", "xY7"]))},
        {"level_case": "fold"},
        {"code": ["AB3", "xy7"]},
    ),
}
CASES = OPTIONS | FORMULAS | READING_RULES
