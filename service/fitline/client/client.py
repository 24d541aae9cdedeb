"""The service's calls, as methods."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path
from typing import IO, Any, Self, TypeAlias
from urllib.parse import quote

from fitline.client.connection import Connection
from fitline.client.errors import invalid_argument
from fitline.client.replies import (
    Alias,
    Drift,
    Evaluation,
    ListedModel,
    Model,
    MovedAlias,
    Predictions,
)
from fitline.client.request import Request
from fitline.client.rows import File, Options, Rows, Values, json_upload, open_file, open_rows
from fitline.client.uploads import Upload
from fitline.client.values import plain

Ref: TypeAlias = str | ListedModel  # An id, a name, name@version, name@alias, or a model.
Output: TypeAlias = str | os.PathLike[str] | IO[bytes]

_LARGEST_PAGE = 1000
_MEDIA_TYPES = {
    "csv": "text/csv",
    "json": "application/json",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.file",
}


class Client:
    """Calls a fitline server. Threads can share one.

    `data` is a pandas or polars frame, an array, a list, a path or an open binary file. Further
    keywords are the API's options, which the server checks. A call that fails raises
    `FitlineError`. `timeout` is the longest silence in seconds; by default a fit takes as long as
    it takes.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        api_key: str | None = None,
        *,
        timeout: float | None = None,
        retries: int = 3,
    ) -> None:
        self._connection = Connection(url, api_key, timeout, retries)

    def fit(
        self,
        data: Rows,
        y: Values | None = None,
        *,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> Model:
        """Fit and store a model. Name the `target` or a `formula`, or give its values as `y`."""
        with open_rows(data, options | {"y": y}, is_fit=True) as (body, query):
            return self._create("/fit", query, body, idempotency_key)

    def append(
        self,
        model: Ref,
        data: Rows,
        y: Values | None = None,
        *,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> Model:
        """Make the next version: the model that a fit on the old rows and these would give."""
        with open_rows(data, options | {"y": y}, is_fit=False) as (body, query):
            return self._create(_path(model, "rows"), query, body, idempotency_key)

    def predict(self, model: Ref, data: Rows, **options: Any) -> Predictions:
        """Predict a value for each row, in the rows' order."""
        with open_rows(data, options | {"model_id": model}, is_fit=False) as (body, query):
            return Predictions(self._connection.json(Request("POST", "/predict", query, body)))

    def predict_to_file(
        self, model: Ref, data: Rows, output: Output, *, format: str | None = None, **options: Any
    ) -> dict[str, int]:
        """Write the rows with a `prediction` column, and count the rows of each warning.

        `format` is csv, parquet, arrow or json. By default the output's name chooses, or else it
        is csv. JSON is the reply of `predict`: it holds its warnings, so none are counted.
        """
        accept = _media_type(format, output)
        with (
            open_rows(data, options | {"model_id": model}, is_fit=False) as (body, query),
            self._connection.stream(Request("POST", "/predict", query, body, accept)) as response,
            _open_output(output) as file,  # Only now, so that a refusal leaves an old file alone.
        ):
            for chunk in response.iter_bytes():
                file.write(chunk)
        warnings = response.headers.get_list("Fitline-Warnings", split_commas=True)
        return {code: int(count) for code, count in (each.split("=") for each in warnings)}

    def evaluate(
        self,
        model: Ref,
        data: Rows,
        y: Values | None = None,
        *,
        against: Ref | None = None,
        **options: Any,
    ) -> Evaluation:
        """Score a model on labelled rows, alone or `against` another."""
        with open_rows(data, options | {"y": y, "against": against}, is_fit=False) as (body, query):
            request = Request("POST", _path(model, "evaluate"), query, body)
            return Evaluation(self._connection.json(request))

    def drift(self, model: Ref, data: Rows, y: Values | None = None, **options: Any) -> Drift:
        """Find what has moved since training, in rows with or without labels."""
        with open_rows(data, options | {"y": y}, is_fit=False) as (body, query):
            return Drift(self._connection.json(Request("POST", _path(model, "drift"), query, body)))

    def model(self, model: Ref) -> Model:
        """Fetch a stored model's report."""
        return Model(self._connection.json(Request("GET", _path(model))))

    def summary(self, model: Ref) -> str:
        """Fetch the report as text for a person."""
        return self._connection.content(Request("GET", _path(model), accept="text/plain")).decode()

    def models(self, name: str | None = None, *, limit: int | None = None) -> list[ListedModel]:
        """List all models, or the first `limit`, newest first. `name` keeps only its versions."""
        page_size = min(limit or _LARGEST_PAGE, _LARGEST_PAGE)
        return list(islice(self._listed(name, page_size), limit))

    def versions(self, name: str) -> list[ListedModel]:
        """List the versions of a name, newest first."""
        return self.models(name)

    def delete(self, model: Ref) -> None:
        """Delete one model. A bare name means its newest version."""
        self._connection.content(Request("DELETE", _path(model)))

    def set_alias(self, name: str, alias: str, version: int) -> MovedAlias:
        """Point name@alias at a version."""
        body = json_upload({"version": plain(version)})
        request = Request("PUT", _path(name, "aliases", alias), body=body)
        return MovedAlias(self._connection.json(request))

    def aliases(self, name: str) -> list[Alias]:
        """List a name's aliases, with the version that each points to."""
        reply = self._connection.json(Request("GET", _path(name, "aliases")))
        return [Alias(each) for each in reply["aliases"]]

    def delete_alias(self, name: str, alias: str) -> None:
        """Remove an alias. Its version stays."""
        self._connection.content(Request("DELETE", _path(name, "aliases", alias)))

    def export(self, model: Ref, format: str = "json", **options: Any) -> bytes:
        """Fetch a model as json, which `import_model` takes, or as sql or onnx."""
        return self._connection.content(Request("GET", _path(model, f"export.{format}"), options))

    def import_model(
        self,
        export: File | Mapping[str, Any],
        *,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> Model:
        """Store an exported model, under its own name or another `name`."""
        if isinstance(export, Mapping):
            return self._create("/models", options, json_upload(export), idempotency_key)
        with open_file(export) as body:
            return self._create("/models", options, body, idempotency_key)

    def plot(self, model: Ref, plot: str, format: str = "png", **options: Any) -> bytes:
        """Fetch a plot, such as fit or residuals, as png or svg."""
        path = _path(model, "plots", f"{plot}.{format}")
        return self._connection.content(Request("GET", path, options))

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _create(self, path: str, options: Options, body: Upload, key: str | None) -> Model:
        """Make one model, however many tries that takes."""
        request = Request("POST", path, options, body, idempotency_key=key or secrets.token_hex(16))
        return Model(self._connection.json(request))

    def _listed(self, name: str | None, page_size: int) -> Iterator[ListedModel]:
        cursor = None
        while True:
            options = {"name": name, "limit": page_size, "cursor": cursor}
            page = self._connection.json(Request("GET", "/models", options))
            yield from map(ListedModel, page["models"])
            if (cursor := page["next"]) is None:
                return


def _path(model: Ref, *rest: str) -> str:
    """Make the path of a call about a model. No part of it can reach into another call's."""
    parts = [model.model_id if isinstance(model, ListedModel) else model, *rest]
    for part in parts:
        if not isinstance(part, str) or part in ("", ".", "..") or "/" in part:
            raise invalid_argument(f"{part!r:.80} cannot be the name of a model or an alias.")
    return "/models/" + "/".join(quote(part, safe="@", errors="replace") for part in parts)


def _media_type(format: str | None, output: Output) -> str:
    if format is None:
        name = output if isinstance(output, str | os.PathLike) else getattr(output, "name", "")
        return _MEDIA_TYPES.get(Path(str(name)).suffix[1:].lower(), _MEDIA_TYPES["csv"])
    if format not in _MEDIA_TYPES:
        raise invalid_argument(f"`format` must be one of {', '.join(_MEDIA_TYPES)}.")
    return _MEDIA_TYPES[format]


def _open_output(output: Output) -> AbstractContextManager[IO[bytes]]:
    if isinstance(output, str | os.PathLike):
        return open(os.path.expanduser(output), "wb")
    return nullcontext(output)
