"""How commands report."""

import io
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import typer
from typer.core import TyperGroup
lazy from pydantic import ValidationError

from kcnrc.errors import InvalidInput, KcnrcError
lazy from kcnrc.settings import Settings

ERROR_EXIT = 2


class ReportErrors(TyperGroup):
    """A foreseen error is one line, not a traceback."""

    def invoke(self, ctx: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # A name must not crash a terminal that lacks its letters.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (KcnrcError, OSError) as error:
            print(f"kcnrc: {error}", file=sys.stderr)
            raise typer.Exit(ERROR_EXIT) from None


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        causes = (f"KCNRC_{str(one['loc'][0]).upper()}: {one['msg']}" for one in error.errors())
        raise InvalidInput("bad_setting", "; ".join(causes)) from None


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns, with a dash for None. Control characters in users' text are shown escaped."""
    texts = [["-" if cell is None else str(cell) for cell in row] for row in (headings, *rows)]
    cells = [[text if text.isprintable() else repr(text) for text in row] for row in texts]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths, strict=False)).rstrip())
