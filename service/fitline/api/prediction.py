"""A model applied to rows, and the forms in which /predict gives the result."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from fastapi import Response

from fitline.api.jobs import Job
from fitline.api.replies import JSON, NEGOTIATED, json_reply, write_pieces, written_reply
from fitline.arrays import Floats
from fitline.errors import Notice
from fitline.model.predict import CONTRIBUTION, Interval, Predictor
from fitline.outputs.dates import as_dates
from fitline.registry.registry import Entry
from fitline.serialise import to_json
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table
from fitline.tables.writer import Format, write_table

Results = dict[str, Floats]  # As a `Predictor` gives them.
TABLE_FORMATS: dict[str, Format] = {
    "text/csv": "csv",
    "application/vnd.apache.parquet": "parquet",
    "application/x-parquet": "parquet",
    "application/parquet": "parquet",
    "application/vnd.apache.arrow.file": "arrow",
    "application/vnd.apache.arrow.stream": "arrows",
}


def announced(
    tables: Iterable[Table], entry: Entry, job: Job, in_detail: bool = False
) -> Iterator[Table]:
    """Pass on each block, after telling the job what predicting it will cost."""
    terms = entry.model.unabsorbed_design.width
    per_row = terms**2 if in_detail else terms
    for table in tables:
        job.expect(len(table) * per_row)
        yield table


class Prediction:
    """Predicts as its results are read, which can be done once. The warnings come after that."""

    def __init__(
        self,
        entry: Entry,
        tables: Iterable[Table],
        options: ReadOptions,
        interval: Interval | None,
        job: Job,
        explains: bool = False,
    ) -> None:
        self.model_id = entry.model_id
        self._dates = entry.model.schema.response.dates
        self._predictor = Predictor(entry.model, options, interval, explains)
        self._tables = announced(tables, entry, job, in_detail=explains or interval is not None)
        effects = self._predictor.effects
        self.baseline = effects.baseline if effects else None

    def blocks(self) -> Iterator[tuple[Table, Results]]:
        for table in self._tables:
            yield table, self._predictor(table)

    def whole(self) -> Results:
        """The results of all blocks together, for rows that are in memory anyway."""
        blocks = [self._predictor(table) for table in self._tables]
        if len(blocks) == 1:
            return blocks[0]
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    def answered(self, results: Results) -> dict[str, Any]:
        """The results as they are or, for a target of dates, as polars columns of dates."""
        if not self._dates:
            return results
        answers, _ = _apart(results)  # Contributions stay in days.
        return results | as_dates(answers, self._dates)

    def warnings(self) -> list[Notice]:
        return self._predictor.notices()


def _apart(results: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The predictions with any limits, and any contributions by the name of their effect."""
    answers, contributions = {}, {}
    for name, values in results.items():
        if name.startswith(CONTRIBUTION):
            contributions[name.removeprefix(CONTRIBUTION)] = values
        else:
            answers[name] = values
    return answers, contributions


def as_columns(results: Results) -> Results:
    """Name the results as the columns of a table, or as tensors, are named."""
    return {"prediction" if name == "predictions" else name: results[name] for name in results}


def whole_json_reply(prediction: Prediction) -> Response:
    results = prediction.answered(prediction.whole())
    if prediction.baseline is not None:
        results, contributions = _apart(results)
        results |= {"baseline": prediction.baseline, "contributions": contributions}
    reply = {"model_id": prediction.model_id, **results, "warnings": prediction.warnings()}
    return json_reply(reply, headers=NEGOTIATED)


def spooled_json_reply(prediction: Prediction, job: Job) -> Response:
    """The same JSON in bounded memory, for any number of rows."""
    blocks = job.spool((results for _, results in prediction.blocks()), _size_of_results)
    pieces = _json_pieces(prediction, blocks)
    return written_reply(partial(write_pieces, pieces), JSON, headers=NEGOTIATED)


def _json_pieces(prediction: Prediction, blocks: Iterable[Results]) -> Iterator[bytes]:
    yield b'{"model_id":%b' % to_json(prediction.model_id)
    answers, contributions = _apart(next(iter(blocks)))
    for name in answers:
        yield b',"%b":' % name.encode()
        yield from _json_list(prediction, blocks, name)
    if prediction.baseline is not None:
        separator = b',"baseline":%b,"contributions":{' % to_json(prediction.baseline)
        for effect in contributions:
            yield b"%b%b:" % (separator, to_json(effect))
            yield from _json_list(prediction, blocks, CONTRIBUTION + effect)
            separator = b","
        yield b"}"
    yield b',"warnings":%b}' % to_json(prediction.warnings())


def _json_list(prediction: Prediction, blocks: Iterable[Results], name: str) -> Iterator[bytes]:
    separator = b"["
    for results in blocks:
        yield separator + to_json(prediction.answered({name: results[name]})[name])[1:-1]
        separator = b","
    yield b"]"


def table_reply(prediction: Prediction, media_type: str, job: Job) -> Response:
    """The user's table with the results as further columns. Headers carry the rest."""
    blocks = job.spool(_extended(prediction), _size_of_block)
    write = partial(write_table, blocks, TABLE_FORMATS[media_type])
    response = written_reply(write, media_type, headers=NEGOTIATED)
    response.headers["Fitline-Model-Id"] = prediction.model_id
    if warnings := prediction.warnings():
        counts = (f"{warning['code']}={warning['count']}" for warning in warnings)
        response.headers["Fitline-Warnings"] = ", ".join(counts)
    return response


def _extended(prediction: Prediction) -> Iterator[tuple[Table, Results]]:
    for table, results in prediction.blocks():
        rows = len(results["predictions"])
        if prediction.baseline is not None:
            results["baseline"] = np.full(rows, prediction.baseline)
        is_one_flat_row = rows != len(table)
        yield table.as_row() if is_one_flat_row else table, as_columns(prediction.answered(results))


def _size_of_results(results: Results) -> int:
    return sum(8 * len(values) for values in results.values())


def _size_of_block(block: tuple[Table, Results]) -> int:
    table, results = block
    return table.size() + _size_of_results(results)
