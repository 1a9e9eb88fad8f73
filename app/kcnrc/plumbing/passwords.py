"""Answers a camera's or a controller's demand for a password."""

import httpx


def auth_for(challenge: httpx.Response, address: httpx.URL, *, allow_basic: bool = True) -> httpx.Auth | None:
    """Digest if the 401 offers it, else Basic, also for a device that names no scheme. None if it wants another."""
    offered = {value.partition(" ")[0].lower() for value in challenge.headers.get_list("www-authenticate")}
    if "digest" in offered:
        return httpx.DigestAuth(address.username, address.password)
    if allow_basic and ("basic" in offered or not offered):
        return httpx.BasicAuth(address.username, address.password)
    return None
