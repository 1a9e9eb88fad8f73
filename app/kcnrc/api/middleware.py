"""What happens to every request before it is routed."""

from starlette.types import ASGIApp, Receive, Scope, Send


class RouteOnRawPath:
    """Servers decode %2F into a slash before routing, which would split an id in two."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["path"] = scope["raw_path"].decode(errors="replace")
        await self._app(scope, receive, send)
