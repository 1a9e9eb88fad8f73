"""`kcnrc serve`."""

from typing import Annotated

import typer

from kcnrc.cli.output import load_settings


def serve(
    host: Annotated[str, typer.Option(help="Use 0.0.0.0 to let other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
) -> None:
    """Start the service."""
    import logging

    import uvicorn

    from kcnrc.api.app import create_app
    from kcnrc.gallery.keys import ensure_admin_key
    from kcnrc.gallery.startup import open_service

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    for chatty in ("alembic", "httpx"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    service = open_service(load_settings())
    ensure_admin_key(service)
    # uvicorn's access log would print people's ids, which are in paths.
    uvicorn.run(create_app(service), host=host, port=port, log_config=None, access_log=False, server_header=False)
