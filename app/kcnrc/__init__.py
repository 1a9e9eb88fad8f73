"""Face identification for access control, by kernel collaborative neighbour representation."""

from kcnrc.errors import KcnrcError

# So that the clients and the estimators each cost only their own libraries.
lazy from kcnrc.client import AsyncClient, Client
lazy from kcnrc.methods.estimators import CNRC, CNRCKLFDA, CRC, KCNRC, KCRC, KLFDA, KSRC

__all__ = ["CNRC", "CNRCKLFDA", "CRC", "KCNRC", "KCRC", "KLFDA", "KSRC", "AsyncClient", "Client", "KcnrcError"]
__version__ = "0.3.0.dev0"
