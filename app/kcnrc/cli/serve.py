"""`kcnrc serve`."""

from typing import Annotated

import typer

from kcnrc.cli.output import load_settings


def serve(
    host: Annotated[str, typer.Option(help="Use 0.0.0.0 to let other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
) -> None:
    """Start the service."""
    import gc
    import logging
    import sys

    import uvicorn

    from kcnrc import memory
    from kcnrc.api.app import create_app
    from kcnrc.gallery.keys import ensure_admin_key
    from kcnrc.gallery.startup import open_service

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    for chatty in ("alembic", "httpx"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    memory.keep_flat()
    # A door's thread then waits this long at most for the interpreter, whatever runs in the background.
    sys.setswitchinterval(0.001)
    service = open_service(load_settings())
    ensure_admin_key(service)
    app = create_app(service)
    gc.freeze()  # Or each full collection walks every module, and a door waits for it.
    memory.release()
    # uvicorn's access log would print people's ids, which are in paths.
    uvicorn.run(app, host=host, port=port, log_config=None, access_log=False, server_header=False)
