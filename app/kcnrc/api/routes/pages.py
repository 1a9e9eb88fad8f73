"""The console and the API's documentation. Neither loads anything from elsewhere."""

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


@router.get("/console/{name}")
def asset(name: str) -> FileResponse:
    folder = Path(str(files("fastapi_swagger.resources"))) if name.startswith("swagger-ui") else _CONSOLE
    for path in folder.iterdir():
        if path.name == name and path.suffix in _TYPES:
            return FileResponse(path, media_type=_TYPES[path.suffix])
    raise NotFound("not_found", "The console has no such file.")
