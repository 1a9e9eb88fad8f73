"""The console and the API's documentation. Neither loads anything from elsewhere."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse

from kcnrc.errors import NotFound

router = APIRouter(include_in_schema=False)
_CONSOLE = Path(__file__).parents[2] / "console"
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)


@router.get("/")
async def console() -> FileResponse:
    return FileResponse(
        _CONSOLE / "index.html", headers={"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer"}
    )


@router.get("/docs")
async def docs() -> HTMLResponse:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="kcnrc API",
        swagger_js_url="console/swagger-ui-bundle.js",
        swagger_css_url="console/swagger-ui.css",
        swagger_favicon_url="console/icon.svg",
        swagger_ui_parameters={"validatorUrl": None},
    )


@router.get("/console/{name:path}")
def asset(name: str) -> FileResponse:
    if (path := _assets().get(name)) is None:
        raise NotFound("not_found", "The console has no such file.")
    return FileResponse(path, media_type=_TYPES[path.suffix])


@cache
def _assets() -> dict[str, Path]:
    """A request's name is only ever looked up here, so it cannot lead to another file."""
    swagger = Path(str(files("fastapi_swagger.resources")))
    return {
        path.relative_to(folder).as_posix(): path
        for folder, pattern in ((_CONSOLE, "**/*"), (swagger, "swagger-ui*"))
        for path in folder.glob(pattern)
        if path.suffix in _TYPES
    }
