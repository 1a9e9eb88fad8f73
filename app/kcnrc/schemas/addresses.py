"""The rules for addresses that the service connects to, and how they are shown."""

import socket
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from pydantic import AnyUrl

_HIDDEN = "…"


def not_link_local[Url: AnyUrl](url: Url) -> Url:
    host = (url.host or "").strip("[]")
    with suppress(OSError, ValueError):  # Under a scheme other than HTTP, forms such as 0xa9fea9fe are still as typed.
        host = socket.inet_ntoa(socket.inet_aton(host))
    try:
        address = ip_address(host)
    except ValueError:
        return url
    if (getattr(address, "ipv4_mapped", None) or address).is_link_local:
        raise ValueError("must not be a link-local address, where clouds keep their credentials")
    return url


def device_address(url: str, schemes: tuple[str, ...]) -> str:
    """Checks a camera's or controller's address. No error repeats it, as it may hold a password."""
    if _HIDDEN in url:
        raise ValueError("is the shortened form that replies show; send the whole address")
    try:
        parsed = AnyUrl(url)
    except ValueError:
        parsed = None
    if parsed is None or parsed.scheme not in schemes or not parsed.host:
        raise ValueError(
            f"must be an address that starts with {', '.join(f'{scheme}://' for scheme in schemes)}; "
            "percent-encode any #, / or ? in its password"
        )
    # A password with such a sign would be read as a host and a path, and part of it shown.
    if parsed.fragment is not None or (not parsed.username and "@" in url):
        raise ValueError("must have any #, / or ? in its password, and any @ in its path, percent-encoded")
    return str(not_link_local(parsed))


def without_credentials(url: str) -> str:
    """Only the scheme, host and port: devices also take passwords and tokens in paths and queries."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/{_HIDDEN}"
