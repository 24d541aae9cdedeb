"""Made-up tables, drawn from a seed, in every form that a user might send."""

import gzip
import io
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import openpyxl
import orjson
import polars as pl

SHARDS = 8
_BOUNDARY = "8f1c2b7d90e34a65"
_CSV = {"Content-Type": "text/csv"}
HEADERS = {
    "csv": _CSV,
    "gzip": _CSV | {"Content-Encoding": "gzip"},
    "multipart": {"Content-Type": f"multipart/form-data; boundary={_BOUNDARY}"},
    "jsonl": {"Content-Type": "application/jsonl"},
    "parquet": {"Content-Type": "application/vnd.apache.parquet"},
    "arrow": {"Content-Type": "application/vnd.apache.arrow.file"},
    "xlsx": {"Content-Type": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"},
}


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int  # Numeric features.
    levels: int = 0  # Of one more feature, `zone`.
    regions: int = 0  # Levels of one more feature, `region`, which `zone` determines.
    redundant: bool = False  # One more feature, `total`, the sum of the first two.
    users: int = 0  # Levels of one more feature, `user`, which are whole numbers.
    dated: bool = False  # One more feature, `time`.
    loss: str | None = None  # For logistic and poisson, the target is drawn to suit.
    curved: bool = False  # Whether half of the slopes are curves, and two pairs matter too.
    exact: bool = False  # Not to be jittered.
    label: str = ""  # In place of all this, for tables that are not made up.

    def jittered(self, rng):
        if self.exact:
            return self
        rows, columns = np.round(rng.uniform(0.9, 1.1, 2) * (self.rows, self.columns))
        return replace(self, rows=int(rows), columns=int(columns))

    def tiny(self):
        """Yet large enough for a CSV to be sent from disk."""
        rows, columns, users = min(self.rows, 5000), min(self.columns, 12), min(self.users, 1200)
        return replace(self, rows=rows, columns=columns, users=users)

    def __str__(self):
        if self.label:
            return self.label
        parts = [f"{self.rows:,}×{self.columns:,}"]
        if counts := [f"{count:,}" for count in (self.users, self.levels, self.regions) if count]:
            parts.append(f"{' + '.join(counts)} levels")
        if self.dated:
            parts.append("a date")
        if self.redundant:
            parts.append("a sum of two")
        return ", ".join(parts)


class Data:
    """The rows of one case, and more of the same population for the work that needs a model."""

    def __init__(self, shape, seed, smoke, folder):
        self._rng = rng = np.random.default_rng([seed, shape.rows, shape.columns])
        self.shape = shape.jittered(rng).tiny() if smoke else shape.jittered(rng)
        self.seed, self.folder, self._files = seed, folder, {}
        width = self.shape.columns
        self._centres, self._scales = rng.normal(0, 2, width), rng.uniform(0.5, 3, width)
        self._slopes = rng.normal(0, 2, width) * (np.arange(width) % 5 != 4)
        self._effects = rng.normal(0, 3, shape.levels)
        # To fit the model that the rows are sent to, and to try a model on.
        self.training = self._draw(600 if smoke else 20_000)
        self.probe = self._draw(20)

    @cached_property
    def rows(self):
        count, block = self.shape.rows, 100_000
        return pl.concat(self._draw(min(block, count - at)) for at in range(0, count, block))

    def _draw(self, count):
        rng, shape = self._rng, self.shape
        shared = 0.6 * rng.normal(size=(count, 1))  # Real features are correlated.
        x = (rng.normal(size=(count, shape.columns)) + shared) * self._scales + self._centres
        y = 3 + x @ self._slopes + rng.normal(0, 2, count)
        columns = {f"x{at}": x[:, at] for at in range(shape.columns)}
        if shape.levels:
            codes = rng.permutation(count) % shape.levels
            columns["zone"] = np.char.add("zone-", codes.astype(str))
            y += self._effects[codes]
            if shape.regions:
                columns["region"] = np.char.add("region-", (codes % shape.regions).astype(str))
        if shape.redundant:
            columns["total"] = x[:, 0] + x[:, 1]
        if shape.users:
            columns["user"] = users = rng.integers(shape.users, size=count)
            columns["x0"] = x[:, 0] + np.sin(users)  # So that the slopes depend on the levels.
            y += np.sin(users) * (self._slopes[0] + 3)
        if shape.dated:
            seconds = rng.integers(0, 10**8, count)
            columns["time"] = np.datetime64("2021-03-01", "ms") + seconds * 1000
            y += seconds / 1e7
        if shape.curved:
            y += self._curves(x)
        if shape.loss:
            y = self._draw_for_loss(x)
        return pl.DataFrame(columns | {"y": y})

    def _curves(self, x):
        z = (x - self._centres) / self._scales
        bends = 4 * np.sin(z[:, ::4] * 1.5).sum(axis=1) + 3 * np.abs(z[:, 2::4]).sum(axis=1)
        return bends + 3 * z[:, 0] * z[:, 1] + 5 * (z[:, 2] > 0) * np.tanh(z[:, 3])

    def _draw_for_loss(self, x):
        """The log-odds have a standard deviation of about 1.5, and the log of a mean half that."""
        signal = (
            1.3 * (x - self._centres) @ self._slopes / np.linalg.norm(self._slopes * self._scales)
        )
        if self.shape.loss == "logistic":
            return self._rng.binomial(1, 1 / (1 + np.exp(0.5 - signal))).astype(float)
        return self._rng.poisson(np.exp(0.5 + signal / 2)).astype(float)

    def file(self, form, part="rows", labelled=True):
        """Written once, so that both sides get the same bytes."""
        key = f"{part}{'' if labelled else '-unlabelled'}.{form}"
        if key not in self._files:
            frame = getattr(self, part)
            _write(frame if labelled else frame.drop("y"), form, self.folder / key)
            self._files[key] = self.folder / key
        return self._files[key]

    @cached_property
    def shards(self):
        """A pattern for the rows as several Parquet files."""
        for at, shard in enumerate(self.rows.iter_slices(-(-self.shape.rows // SHARDS))):
            shard.write_parquet(self.folder / f"shard-{at}.parquet")
        return self.folder / "shard-*.parquet"


def arrays(frame):
    return frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()


def document(frame, form, labelled, **options):
    """A JSON body: "arrays", "records" or "columns"."""
    if form == "arrays":
        x, y = arrays(frame)
        rows = {"X": x, "y": y} if labelled else {"X": x}
    else:
        frame = frame if labelled else frame.drop("y")
        cells = frame.to_dict(as_series=False) if form == "columns" else frame.to_dicts()
        rows = {"data": cells}
    return orjson.dumps(options | rows, option=orjson.OPT_SERIALIZE_NUMPY)


def _write(frame, form, path):
    def csv(to):
        frame.write_csv(to, datetime_format="%Y-%m-%d %H:%M:%S")

    if form == "xlsx":
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in (frame.columns, *frame.iter_rows()):
            sheet.append(row)
        book.save(path)
    elif form in ("gzip", "multipart"):
        csv(text := io.BytesIO())
        path.write_bytes((_gzipped if form == "gzip" else _as_part)(text.getvalue()))
    else:
        writers = {
            "csv": csv,
            "jsonl": frame.write_ndjson,
            "parquet": frame.write_parquet,
            "arrow": frame.write_ipc,
        }
        writers[form](path)


def _gzipped(text):
    return gzip.compress(text, compresslevel=1)


def _as_part(text):
    head = (
        f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="file"; filename="rows.csv"\r\n'
        "Content-Type: text/csv\r\n\r\n"
    )
    return head.encode() + text + f"\r\n--{_BOUNDARY}--\r\n".encode()
