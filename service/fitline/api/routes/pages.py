"""The web page and the API reference. They link by relative URL, so any prefix works."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)
_WEB = Path(__file__).parents[2] / "web"
_FILES = StaticFiles(directory=_WEB, packages=[("fastapi_offline", "static")])  # Swagger UI.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' blob: data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # Ask each time, so that an upgrade never mixes old files in.
}


@router.get("/")
async def page(request: Request) -> Response:
    return await static("index.html", request)


@router.get("/docs")
async def docs(request: Request) -> Response:
    return await static("docs.html", request)


@router.get("/static/{name}")
async def static(name: str, request: Request) -> Response:
    response = await _FILES.get_response(name, request.scope)
    response.headers.update(_HEADERS)
    if name.endswith(".js"):  # Windows may call it text/plain, which browsers will not run.
        response.headers["Content-Type"] = "text/javascript; charset=utf-8"
    return response
