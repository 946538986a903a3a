"""User-facing errors."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path


class EyelineError(Exception):
    """Invalid input or a failed write, as one line that names the `subject` and the `cause`."""

    def __init__(self, subject: str | PathLike[str], cause: str) -> None:
        super().__init__(subject, cause)
        self.subject, self.cause = subject, cause

    def __str__(self) -> str:
        return f"{self.subject}: {self.cause}"


class Notice(EyelineError):
    """A warning that does not count as a failure, such as a partly decodable video."""


def convert_error(error: Exception, subject: str | PathLike[str]) -> EyelineError:
    """Return `error` if it is an EyelineError, or else one with its type, message and location."""
    if isinstance(error, EyelineError):
        return error
    cause = f"unexpected {type(error).__name__}: {' '.join(str(error).split())[:300]}"
    for frame in traceback.extract_tb(error.__traceback__)[-1:]:
        cause += f" ({Path(frame.filename).name}, line {frame.lineno})"
    converted = EyelineError(subject, cause)
    converted.__cause__ = error
    return converted


@contextmanager
def wrap_os_errors(path: str | PathLike[str]) -> Iterator[None]:
    """Convert an OSError in the block to an EyelineError whose subject is `path`."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        raise EyelineError(path, cause[:1].lower() + cause[1:]) from error
