"""The routes, put together. A published site has only those that read results."""

from contextlib import suppress
from importlib import import_module
from mimetypes import add_type
from pathlib import Path

import pandas as pd
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from unplait import plot
from unplait.errors import InputError
from unplait.web.answers import drawing
from unplait.web.guard import Guard
from unplait.web.models import model_pages
from unplait.web.routes import data, jobs, maps, models, results
from unplait.web.site import Site

STATIC = Path(__file__).parent / "static"
add_type("text/javascript", ".js")  # some Windows registries say otherwise, and browsers then refuse modules


def create_app(site: Site, token: str | None, port: int, *, any_host: bool = False) -> Guard:
    app = FastAPI(openapi_url=None)
    app.state.site = site
    readers, writers = (
        [results.router, models.router, maps.router],
        [data.router, jobs.router, results.editing, maps.editing],
    )
    for router in readers if site.published else readers + writers:
        app.include_router(router, prefix="/api")
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/")
    async def front() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    @app.exception_handler(InputError)
    async def mistake(request: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"error": site.without_paths(str(error))}, getattr(error, "status", 400))

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        return JSONResponse({"error": f"{first['loc'][-1]}: {first['msg']}."}, 400)

    @app.exception_handler(OSError)
    async def system(request: Request, error: OSError) -> JSONResponse:
        message = f"{error.filename or 'the system'}: {error.strerror or error}."
        return JSONResponse({"error": site.without_paths(message)}, 500)

    return Guard(app, token, port, any_host)


def warm_up(site: Site) -> None:
    """Load what the first clicks will need, in the order that they will need it."""
    found = sorted(site.catalogue.results(), key=lambda result: -result.written)
    model = next((result for result in found if result.has_model), None)
    gene_map = next((result for result in found if result.has_map), None)
    with suppress(InputError):  # the page that needs a damaged file says so
        if model:
            pages = model_pages(model)
            site.first_page_sent.wait(1)
        if site.closed:
            return
        with drawing:
            # The first figure loads the fonts.
            plot.activities(
                pd.DataFrame({"a": [0.0, 1.0]}, ["0", "1"]), pd.DataFrame({"b": ["c", "d"]}, ["0", "1"]), "b"
            )._repr_svg_()
        if model and model.features and not site.closed:
            samples = import_module("unplait.web.samples").sample_pages(model)
            samples.ranking(samples.features[0])
            samples.whole()
        if model:
            pages.find_gene("-")  # loads the aliases
        if gene_map and not site.closed:
            import_module("unplait.web.maps").warm_up(gene_map)
