"""One JSON object a line, or plain text on a terminal."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": request_id.get(),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
            **getattr(record, "fields", {}),
        }
        return json.dumps({name: value for name, value in line.items() if value is not None})


def set_up(level: str, form: str | None) -> None:
    handler = logging.StreamHandler()
    as_text = form == "text" or (form is None and sys.stderr.isatty())
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s") if as_text else _Json())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    # Other libraries stay quiet, as they would log addresses, ids and pieces of bad input.
    for own in ("kcnrc", "uvicorn.error"):
        logging.getLogger(own).setLevel(level.upper())
    for echoing in ("python_multipart", "PIL"):
        logging.getLogger(echoing).setLevel(logging.CRITICAL)
