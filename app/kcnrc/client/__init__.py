"""Clients for a running service. They load no numerical library."""

from kcnrc.client.transport import AsyncClient, Client

__all__ = ["AsyncClient", "Client"]
