"""Rewrite the table and the chart of docs/benchmarks.md from the saved results."""

import argparse
from fnmatch import fnmatchcase
from pathlib import Path

from matplotlib.figure import Figure as Chart

from benchmarks import ROOT
from benchmarks.cases import CASES
from benchmarks.figures import COLUMNS, RESULTS, Figure, load, rows

BEGIN, END = "<!-- results -->", "<!-- end of results -->"
# The cases that the page shows, in its order.
HEADLINES = (
    "fit/csv",
    "fit/csv-large",
    "fit/json",
    "fit/json-small",
    "fit/nested",
    "predict/row",
    "predict/json",
    "train/default",
    "auto/*",
    "loss/*",
    "panel/train",
)
LEADING_FIGURES = ("time", "throughput", "mean R²", "R²")


def headlines(saved):
    """The results for the page. Of several rivals at one piece of work, the fastest stays."""
    by_work = {}
    for pattern in HEADLINES:
        for case in CASES:
            if fnmatchcase(case.name, pattern) and case.name in saved:
                by_work.setdefault((case.work, case.form, case.shape), []).append(case.name)

    def first_ratio(name):
        return Figure(**saved[name]["figures"][0]).ratio

    chosen = [min(names, key=first_ratio) for names in by_work.values()]
    return {name: _leading_figures(saved[name]) for name in chosen}


def _leading_figures(result):
    """The result with only its speed, and the accuracy that goes with it."""
    figures = [each for each in result["figures"] if each["name"] in LEADING_FIGURES]
    return result | {"figures": figures}


def section(results):
    def line(cells):
        return f"| {' | '.join(cells)} |"

    def distinct(key):
        return ", ".join(sorted({str(result[key]) for result in results.values()}))

    used = {}
    for result in results.values():
        for side, versions in result["versions"].items():
            used.setdefault(side, set()).update(map(" ".join, versions.items()))
    return [
        "![How many times better fitline is than its rival in each case](benchmarks.png)",
        "",
        f"Measured on {distinct('hardware')} ({distinct('date')}; seed {distinct('seed')}).",
        "",
        line(COLUMNS),
        "|---|---|---|--:|--:|--:|--:|---|---|",
        *(line(row) for name, result in results.items() for row in rows(name, result)),
        "",
        "The other cases are in [results.json](../benchmarks/results.json).",
        "",
        "| Side | Versions |",
        "|---|---|",
        *(line((side, ", ".join(sorted(versions)))) for side, versions in used.items()),
    ]


def chart(results):
    shown = [
        (name if figure.name == "time" else f"{name}, {figure.name}", figure)
        for name, result in results.items()
        for figure in (Figure(**saved) for saved in result["figures"])
        if figure.ratio
    ]
    labels, ratios = [label for label, _ in shown], [figure.ratio for _, figure in shown]
    targets = [figure.target or float("nan") for _, figure in shown]
    colours = ["#1f6fb2" if ratio >= 1 else "#c2571a" for ratio in ratios]

    picture = Chart(figsize=(8, 1.2 + 0.21 * len(shown)), dpi=120, layout="constrained")
    axes, places = picture.subplots(), range(len(shown))
    axes.barh(places, [ratio - 1 for ratio in ratios], left=1, height=0.6, color=colours)
    axes.plot(targets, places, "k|", markersize=12, markeredgewidth=2, label="target")
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.set(xscale="log", ylim=(len(shown) - 0.4, -0.6), axisbelow=True)
    axes.set_xlabel("Times better than the rival (log scale)")
    axes.set_yticks(places, labels, fontsize=8)
    values = axes.secondary_yaxis("right")
    values.set_yticks(places, [f"{ratio:,.{ratio < 100:d}f}×" for ratio in ratios], fontsize=8)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.xaxis.set_minor_formatter("")
    axes.grid(axis="x", which="both", color="#e8e8e8")
    picture.legend(loc="outside upper right", frameon=False)
    return picture


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--page", type=Path, default=ROOT / "docs/benchmarks.md")
    told = parser.parse_args()
    results = headlines(load(told.results))
    if not results:
        parser.error(f"{told.results} has no results; run python -m benchmarks first")
    before, _, rest = told.page.read_text().partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        parser.error(f"{told.page} must have {BEGIN} and then {END}")
    told.page.write_text("\n".join([before + BEGIN, "", *section(results), "", END + after]))
    chart(results).savefig(told.page.with_suffix(".png"))


if __name__ == "__main__":
    main()
