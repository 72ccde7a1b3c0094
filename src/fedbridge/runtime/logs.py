"""Logging that never records a question, an answer or a case.

Any library's exception may quote its input, so a traceback shows its frames and its type but not its message.
"""

import json
import logging
import sys
import threading
import traceback
from datetime import UTC, datetime
from typing import Any, override

from fedbridge.errors import FedBridgeError, translate_disk_full


def describe_error(error: BaseException) -> str:
    """Return a description of `error` that is safe to log.

    A `FedBridgeError`'s message never quotes clinical text, and an `OSError`'s holds only paths. Any other exception is
    described by its type alone.
    """
    if isinstance(error := translate_disk_full(error), FedBridgeError):
        return str(error)
    if isinstance(error, OSError):
        return f"{type(error).__name__}: {error}"
    return type(error).__name__


class _RedactingFormatter(logging.Formatter):
    @override
    def formatException(self, exc_info: Any) -> str:
        _, error, frames = exc_info
        return "".join(traceback.format_tb(frames)) + describe_error(error)


class _JsonFormatter(_RedactingFormatter):
    @override
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        return json.dumps(entry | ({"error": self.formatException(record.exc_info)} if record.exc_info else {}))


def configure_logging() -> None:
    """Log to standard error, as text at a terminal and as JSON Lines otherwise, including uncaught exceptions."""
    handler = logging.StreamHandler()
    text_formatter = _RedactingFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s")
    handler.setFormatter(text_formatter if sys.stderr.isatty() else _JsonFormatter())
    logging.captureWarnings(True)
    # Some libraries lower their own logger's level, and then log every request.
    handler.addFilter(lambda record: record.levelno >= logging.WARNING or record.name.startswith("fedbridge"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    log = logging.getLogger("fedbridge")
    log.setLevel(logging.INFO)
    sys.excepthook = lambda _, error, __: log.critical("crashed", exc_info=error)
    threading.excepthook = lambda arguments: log.critical("a thread crashed", exc_info=arguments.exc_value)
