"""Exception hooks that log and report uncaught exceptions without closing the window."""

import logging
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from platformdirs import user_log_path

from eyeline.errors import EyelineError


def get_log_path() -> Path:
    return user_log_path("Eyeline", False) / "errors.log"


def install_exception_hooks(on_error: Callable[[EyelineError | str], None]) -> None:
    """Install the process and thread hooks. `on_error` may be called on any thread."""
    logger = logging.Logger("errors")
    handler = RotatingFileHandler(get_log_path(), "a", 2**20, 1, "utf-8", delay=True)
    handler.setFormatter(logging.Formatter(f"%(asctime)s Eyeline {version('eyeline')}%(message)s"))
    logger.addHandler(handler)

    def handle_exception(exception_type: Any, error: Any, traceback: Any) -> None:
        if isinstance(error, EyelineError):
            on_error(error)
            return
        with suppress(OSError):
            get_log_path().parent.mkdir(parents=True, exist_ok=True)
            logger.error("", exc_info=(exception_type, error, traceback))
        description = f"{exception_type.__name__}: {str(error)[:200]}"
        on_error(
            f"Something went wrong ({description}). Your earlier work is saved. "
            f"See {get_log_path()}"
        )

    sys.excepthook = handle_exception
    threading.excepthook = lambda hook: handle_exception(
        hook.exc_type, hook.exc_value, hook.exc_traceback
    )
