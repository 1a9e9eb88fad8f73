"""How commands report."""

import sys
from typing import TYPE_CHECKING, Any

import typer
from typer.core import TyperGroup

from kcnrc.errors import InvalidInput, KcnrcError

if TYPE_CHECKING:
    from kcnrc.settings import Settings

ERROR_EXIT = 2


class ReportErrors(TyperGroup):
    """A foreseen error is one line, not a traceback."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (KcnrcError, OSError) as error:
            print(f"kcnrc: {error}", file=sys.stderr)
            raise typer.Exit(ERROR_EXIT) from None


def load_settings() -> "Settings":
    from pydantic import ValidationError

    from kcnrc.settings import Settings

    try:
        return Settings()
    except ValidationError as error:
        causes = (f"KCNRC_{str(one['loc'][0]).upper()}: {one['msg']}" for one in error.errors())
        raise InvalidInput("bad_setting", "; ".join(causes)) from None
