"""Constants and file access shared by the dataset readers."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.media.discovery import check_readable

HEAD_SIZE_M = 0.235  # nominal side of a head box


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """Open `path` read-only. Do not keep the handle: it cannot be passed to a loader process."""
    try:
        import h5py
    except ImportError as error:
        cause = "reading HDF5 requires h5py; install the `datasets` extra"
        if sys.version_info >= (3, 15):
            cause += " under Python 3.14, as h5py has no build for 3.15"
        raise EyelineError(path, cause) from error
    check_readable(path)
    with wrap_os_errors(path), h5py.File(path) as file:
        yield file
