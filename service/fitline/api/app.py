"""The application, put together."""

import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from fitline import __version__
from fitline.api import problems
from fitline.api.budget import Budget
from fitline.api.call import Services
from fitline.api.description import DescribedAPI, refusals
from fitline.api.gate import Gate
from fitline.api.lanes import Lane
from fitline.api.memory import collect_garbage_seldom, share_one_heap
from fitline.api.routes import (
    aliases,
    evaluation,
    exports,
    fit,
    inference,
    models,
    operations,
    pages,
    plots,
    predict,
)
from fitline.api.telemetry import Metrics, log_warning
from fitline.api.watchdog import Watchdog
from fitline.registry.registry import Registry
from fitline.registry.store import Store
from fitline.settings import Settings


def create_app(settings: Settings | None = None) -> ASGIApp:
    """Build the service. By default the settings come from the environment."""
    settings = settings or Settings()
    budget = Budget(settings.memory_budget_bytes)
    services = Services(
        settings,
        Registry(Store(settings), settings),
        Metrics(),
        Watchdog(),
        fits=Lane("fit", settings, budget),
        reads=Lane("read", settings, budget),
        plots=Lane("plot", settings, budget),
    )
    app = framework()
    app.state.registry, app.state.budget = services.registry, budget
    return Gate(app, {"/fit": fit.fit, "/predict": predict.predict}, services)


def framework() -> FastAPI:
    """Build the routes, with no services behind them."""
    app = DescribedAPI(
        title="fitline",
        version=__version__,
        description="POST a table, get a fitted regression model and its predictions.",
        responses=refusals(),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=_lifespan,
    )
    for module in (
        fit,
        predict,
        evaluation,
        models,
        aliases,
        plots,
        exports,
        inference,
        operations,
        pages,
    ):
        app.include_router(module.router)
    app.add_exception_handler(RequestValidationError, problems.handle_invalid_parameter)
    app.add_exception_handler(HTTPException, problems.handle_no_route)
    app.add_exception_handler(Exception, _leave_to_the_gate)
    return app


async def _leave_to_the_gate(request: Request, error: Exception) -> Response:
    raise error  # The gate answers for it, and logs a fault without the user's data.


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    warnings.showwarning = log_warning
    share_one_heap(app.state.budget.size)
    collect_garbage_seldom()
    yield
    app.state.registry.close()
