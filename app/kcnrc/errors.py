"""Every error that kcnrc raises on purpose. `code` is stable; the message names the cause and the cure."""

from typing import Any


class KcnrcError(Exception):
    status = 500

    def __init__(self, code: str, detail: str, **extra: Any) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.extra = extra

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies without calling `__init__`, whose arguments differ among the subclasses."""
        return _restored, (type(self), self.args), vars(self)


def _restored(kind: type[KcnrcError], arguments: tuple[Any, ...]) -> KcnrcError:
    return kind.__new__(kind, *arguments)


class Unauthenticated(KcnrcError):
    status = 401


class Forbidden(KcnrcError):
    status = 403


class NotFound(KcnrcError):
    status = 404


class TooSlow(KcnrcError):
    status = 408


class Conflict(KcnrcError):
    status = 409


class TooLarge(KcnrcError):
    status = 413


class InvalidInput(KcnrcError):
    status = 422


class TooOften(KcnrcError):
    status = 429

    @property
    def retry_after(self) -> int:
        """Seconds."""
        return int(self.extra.get("retry_after", 1))


class Unavailable(KcnrcError):
    """The request was fine and may succeed later."""

    status = 503


def from_status(status: int) -> type[KcnrcError]:
    kinds = {kind.status: kind for kind in KcnrcError.__subclasses__()}
    return kinds.get(status, Unavailable if status in (502, 504) else KcnrcError)
