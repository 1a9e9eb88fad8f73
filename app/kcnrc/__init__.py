"""Face identification for access control, by kernel collaborative neighbour representation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kcnrc.engine.estimators import CNRC, CNRCKLFDA, CRC, KCNRC, KCRC, KLFDA, KSRC

__all__ = ["CNRC", "CNRCKLFDA", "CRC", "KCNRC", "KCRC", "KLFDA", "KSRC"]
__version__ = "0.1.0"

# Loaded on first use, so that each part costs only its own libraries.
_HOMES = dict.fromkeys(__all__, "engine.estimators")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kcnrc' has no attribute {name!r}")
    return getattr(import_module(f"kcnrc.{_HOMES[name]}"), name)
