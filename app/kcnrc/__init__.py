"""Face identification for access control, by kernel collaborative neighbour representation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kcnrc.errors import KcnrcError

if TYPE_CHECKING:
    from kcnrc.client import AsyncClient, Client
    from kcnrc.methods.estimators import CNRC, CNRCKLFDA, CRC, KCNRC, KCRC, KLFDA, KSRC

__all__ = ["CNRC", "CNRCKLFDA", "CRC", "KCNRC", "KCRC", "KLFDA", "KSRC", "AsyncClient", "Client", "KcnrcError"]
__version__ = "0.3.0.dev0"


def __getattr__(name: str) -> Any:
    """Loads on first use, so that the clients and the estimators each cost only their own libraries."""
    if name not in __all__:
        raise AttributeError(f"module 'kcnrc' has no attribute {name!r}")
    return getattr(import_module("kcnrc.client" if name.endswith("Client") else "kcnrc.methods.estimators"), name)
