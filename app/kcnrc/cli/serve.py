"""`kcnrc serve`."""

from pathlib import Path
from typing import Annotated
lazy import gc
lazy import ssl

import typer
lazy import uvicorn

from kcnrc.cli.output import load_settings
from kcnrc.errors import InvalidInput
lazy from kcnrc.api.app import create_app
lazy from kcnrc.api.protocol import StrictHttp
lazy from kcnrc.auth.first_admin import ensure_admin_key
lazy from kcnrc.plumbing import logs, memory, workers
lazy from kcnrc.service.wiring import Service

PemFile = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="A PEM file, to serve HTTPS.")]
_GRACE_S = 20


def serve(
    host: Annotated[str, typer.Option(help="Use 0.0.0.0 to let other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    tls_cert: PemFile = None,
    tls_key: PemFile = None,
    trusted_proxies: Annotated[
        str, typer.Option(help="Addresses or networks whose X-Forwarded-For is believed, separated by commas.")
    ] = "",
) -> None:
    """Start the service."""
    if tls_key and not tls_cert:
        raise InvalidInput("bad_option", "--tls-key needs --tls-cert.")
    settings = load_settings()
    logs.set_up(settings.log_level, settings.log_format)
    memory.tune_malloc()
    workers.keep_secrets_from_children()
    service = Service(settings)
    ensure_admin_key(service.database, settings)
    config = uvicorn.Config(
        create_app(service, is_stopping=lambda: server.should_exit),
        host,
        port,
        http=StrictHttp,
        ws="none",
        log_config=None,
        access_log=False,  # It would print people's ids, which are in paths.
        server_header=False,
        proxy_headers=bool(trusted_proxies),
        forwarded_allow_ips=trusted_proxies,
        ssl_certfile=tls_cert,
        ssl_keyfile=tls_key,
        timeout_keep_alive=75,  # Longer than clients and proxies keep theirs, so that they close first.
        timeout_graceful_shutdown=_GRACE_S,
    )
    try:
        config.load()
    except ssl.SSLError as error:
        raise InvalidInput("bad_option", f"--tls-cert and --tls-key are not a matching PEM pair: {error}") from None
    server: uvicorn.Server = uvicorn.Server(config)
    gc.freeze()  # Or each full collection walks every module, and a door waits for it.
    memory.release()
    server.run()
