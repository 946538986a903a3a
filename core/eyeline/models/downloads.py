"""Model downloads. A file gets its final name only after it is complete and verified."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.utils.progress import ProgressReporter

TIMEOUT_S = 30
WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class HubModel:
    repository: str
    revision: str
    weights_sha256: str


def download_hub_file(model: HubModel, file_name: str, **options: Any) -> Path:
    """Download from the pinned revision. `options` are those of `hf_hub_download`."""
    from huggingface_hub import hf_hub_download
    from pooch import file_hash

    subject = f"{model.repository}/{file_name}"
    try:
        path = Path(
            hf_hub_download(model.repository, file_name, revision=model.revision, **options)
        )
    except Exception as error:  # the HTTP client's and the hub's errors share no base class
        raise _build_download_error(subject, error) from error
    if file_name == WEIGHTS_FILE and (sha256 := file_hash(str(path))) != model.weights_sha256:
        path.resolve().unlink()
        raise EyelineError(subject, f"its SHA-256 is {sha256}, expected {model.weights_sha256}")
    return path


def install_hub_file(model: HubModel, path: Path, reporter: ProgressReporter) -> None:
    progress_class = _create_progress_class(path.name, reporter)
    _install_file(
        path,
        lambda directory: download_hub_file(
            model, path.name, local_dir=directory, tqdm_class=progress_class
        ),
    )


def install_url(
    url: str, path: Path, validate: Callable[[Path], object], reporter: ProgressReporter
) -> None:
    """Download a file that has no published checksum. `validate` raises on invalid content."""
    import pooch

    def download_file(directory: Path) -> Path:
        with _create_progress_class(path.name, reporter)() as progress:
            downloader = pooch.HTTPDownloader(progress, chunk_size=2**18, timeout=TIMEOUT_S)
            try:
                downloader(url, str(directory / path.name), None)
            except OSError as error:
                raise _build_download_error(url, error) from error
        validate(directory / path.name)
        return directory / path.name

    _install_file(path, download_file)


def _install_file(path: Path, download_file: Callable[[Path], Path]) -> None:
    with wrap_os_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".download-", dir=path.parent) as directory:
            download_file(Path(directory)).replace(path)


def _build_download_error(subject: str, error: Exception) -> EyelineError:
    cause = " ".join(str(error).split())[:200]
    return EyelineError(subject, f"the download failed ({type(error).__name__}: {cause})")


def _create_progress_class(file_name: str, reporter: ProgressReporter) -> Any:
    from tqdm import tqdm

    class DownloadProgress(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            total, initial = options.get("total"), options.get("initial", 0)
            super().__init__(total=total or 1, initial=initial, file=io.StringIO())

        def update(self, n: float = 1) -> None:
            self.n += n
            reporter.update(file_name, int(min(self.n, self.total)), int(self.total))

        def update_transfer(self, *args: Any, **options: Any) -> None:
            """Ignore Xet's network progress. Without this method it creates a second bar."""

        set_transfer_postfix_str = update_transfer

    return DownloadProgress
