"""The application, put together."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from fitline import __version__
from fitline.api import openapi, problems
from fitline.api.call import Services
from fitline.api.gate import Gate
from fitline.api.jobs import Budget, Lane
from fitline.api.routes import exports, fit, inference, models, operations, pages, plots, predict
from fitline.api.telemetry import Metrics
from fitline.errors import Refusal
from fitline.registry.registry import Registry
from fitline.registry.store import Store
from fitline.settings import Settings


def framework() -> FastAPI:
    """The routes, with no services behind them."""
    app = FastAPI(
        title="fitline",
        version=__version__,
        description="POST a table, get a fitted regression model and its predictions.",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=_lifespan,
    )
    for module in (fit, predict, models, plots, exports, inference, operations, pages):
        app.include_router(module.router)
    for kind in (Refusal, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, problems.handle)
    app.add_exception_handler(Exception, _pass_on)
    app.openapi = cache(partial(openapi.document, app))  # type: ignore[method-assign]
    return app


async def _pass_on(request: Request, error: Exception) -> Response:
    raise error  # The gate answers for it, and logs it without the user's data.


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    # The libraries' objects never die; walking them again and again costs small calls a tenth.
    gc.freeze()
    gc.set_threshold(20_000)
    yield
    app.state.registry.close()


def create_app(settings: Settings | None = None) -> ASGIApp:
    """By default the settings come from the environment."""
    settings = settings or Settings()
    registry, budget = Registry(Store(settings), settings), Budget(settings.memory_budget_bytes)
    services = Services(
        settings, registry, Lane("fit", settings, budget), Lane("read", settings, budget)
    )
    app = framework()
    app.state.registry, app.state.metrics = registry, Metrics()
    return Gate(app, {"/fit": fit.fit, "/predict": predict.predict}, services, app.state.metrics)
