"""The registry of supported models: detection, loading, listing and download.

Importing this module does not import torch; a model's module is imported when the model is loaded.
"""

import mmap
import os
import pkgutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from platformdirs import user_data_path

import eyeline_resources
from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.geometry.head_mesh import HeadMesh
from eyeline.media.discovery import check_readable
from eyeline.models.downloads import WEIGHTS_FILE, HubModel, install_hub_file, install_url
from eyeline.models.metadata import (
    HEAD_NETWORK_STORED_NAME,
    ModelMetadata,
    read_head_network_metadata,
)
from eyeline.models.protocols import GazePredictor, GazeTargetPredictor
from eyeline.models.specs import ModelDownload, ModelPaths, ModelSpec, ModelTask
from eyeline.utils.progress import ProgressReporter

EMBEDDED = "embedded"
MAX_FILE_BYTES = 4 * 2**30
BACKBONE_FILES = ("config.json", WEIGHTS_FILE)
TABLE_HEADERS = ["Name", "Part", "State", "Licence", "Origin"]
MODEL_SPECS: list[ModelSpec] = []


def register_model(spec: ModelSpec) -> ModelSpec:
    MODEL_SPECS.append(spec)
    return spec


_GAZELLE_RELEASE_URL = "https://github.com/fkryan/gazelle/releases/download/v1.0.0"
GAZELLE_DOWNLOADS = {  # by the backbone's channel count
    768: ModelDownload(
        "gazelle",
        f"{_GAZELLE_RELEASE_URL}/gazelle_dinov2_vitb14_inout.pt",
        HubModel(
            "facebook/dinov2-base",
            "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
            "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
        ),
    ),
    1024: ModelDownload(
        "gazelle-large",
        f"{_GAZELLE_RELEASE_URL}/gazelle_dinov2_vitl14_inout.pt",
        HubModel(
            "facebook/dinov2-large",
            "47b73eefe95e8d44ec3623f8890bd894b6ea2d6c",
            "399fba97a95f22c36834418bc69373364a99af3a1153da1c0fb31db567c92e23",
        ),
    ),
}
HEAD_NETWORK = register_model(
    ModelSpec(
        name="head-network",
        title="an Eyeline head network",
        task=ModelTask.GAZE,
        marker=HEAD_NETWORK_STORED_NAME.encode(),
        loader="eyeline.models.head_predictor:HeadPredictor",
        license="MIT; see the model card",
        origin="Eyeline",
        read_metadata=read_head_network_metadata,
    )
)
GAZE360 = register_model(
    ModelSpec(
        name="gaze360",
        title="a Gaze360 checkpoint",
        task=ModelTask.GAZE,
        marker=b"base_model.fc2",
        loader="eyeline.models.gaze360:Gaze360Predictor",
        license="research only; not to be passed on",
        origin="github.com/erkil1452/gaze360",
        read_metadata=lambda _: ModelMetadata(
            temporal=256, crop_size=224, gaze_only=True, crop_context=1.3, clip_fps=8
        ),
    )
)
VATNET = register_model(
    ModelSpec(
        name="vatnet",
        title="a VATnet checkpoint",
        task=ModelTask.ATTENTION,
        marker=b"layer5_scene",
        loader="eyeline.models.vatnet:VatnetPredictor",
        license="MIT",
        origin="github.com/ejcgt/attention-target-detection",
    )
)
GAZELLE = register_model(
    ModelSpec(
        name="gazelle",
        title="a Gaze-LLE checkpoint",
        task=ModelTask.ATTENTION,
        marker=b"head_token",
        loader="eyeline.models.gazelle:GazellePredictor",
        license="MIT; DINOv2 is Apache-2.0",
        origin="github.com/fkryan/gazelle",
        downloads=GAZELLE_DOWNLOADS.values(),
    )
)
HEAD_MESH = register_model(
    ModelSpec(
        name="head-mesh",
        title="an Eyeline head template",
        task=ModelTask.TEMPLATE,
        marker=b'"face_size":',
        loader="eyeline.models.body_models:load_json_mesh",
        license="that of its source",
        origin="Eyeline",
    )
)
BODY_MODEL = register_model(
    ModelSpec(
        name="body-model",
        title="an SMPL, SMPL-X or FLAME model",
        task=ModelTask.TEMPLATE,
        marker=b"v_template",
        loader="eyeline.models.body_models:load_body_model_mesh",
        license="as agreed on download; mostly non-commercial",
        origin="is.tue.mpg.de",
        search_bytes=MAX_FILE_BYTES,  # names and array data are interleaved
    )
)
GAZE_TARGET_NETWORK = register_model(
    ModelSpec("gaze-target", "Eyeline's embedded gaze target network", None, b"head_projection.")
)
DETECTOR = register_model(ModelSpec("detector", "Eyeline's head detector", None, b"laterals.0"))
RESNET = register_model(ModelSpec("resnet", "a plain ResNet", None, b"layer4.1.conv1"))


def detect_model_spec(path: Path) -> ModelSpec | None:
    """Identify the file at `path` by its marker, without unpickling it."""
    check_readable(path)
    with wrap_os_errors(path), path.open("rb") as file:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise EyelineError(path, f"file size is over the limit of {MAX_FILE_BYTES // 2**30} GB")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            # Specs without a task come last, as a complete model may contain one as its backbone.
            specs = sorted(MODEL_SPECS, key=lambda spec: spec.task is None)
            return next((s for s in specs if data.find(s.marker, 0, s.search_bytes) >= 0), None)


def require_model_spec(path: Path, task: ModelTask | None = None) -> ModelSpec:
    """Like `detect_model_spec`, but raise unless the model performs `task` (None: any task)."""
    spec = detect_model_spec(path)
    allowed_specs = [s for s in MODEL_SPECS if s.task and task in (None, s.task)]
    if spec and spec in allowed_specs:
        return spec
    actual = f"{spec.title}, " if spec else ""
    expected = " or ".join(allowed.title for allowed in allowed_specs)
    hint = f"; pass it to --{spec.task.value}" if spec and spec.task else ""
    raise EyelineError(path, f"is {actual}not {expected}{hint}")


def read_model_metadata(path: Path) -> ModelMetadata:
    """Read a gaze model's metadata without loading its weights."""
    return require_model_spec(path, ModelTask.GAZE).read_metadata(path)


def load_model(path: Path, task: ModelTask, device: str) -> Any:
    """Load the model for `task` onto the torch device named `device`."""
    return pkgutil.resolve_name(require_model_spec(path, task).loader)(path, device)


def load_gaze_predictor(path: Path, device: str) -> GazePredictor:
    return cast(GazePredictor, load_model(path, ModelTask.GAZE, device))


def load_gaze_target_predictor(path: Path, device: str) -> GazeTargetPredictor:
    return cast(GazeTargetPredictor, load_model(path, ModelTask.ATTENTION, device))


def load_head_mesh(path: Path) -> HeadMesh:
    return cast(HeadMesh, load_model(path, ModelTask.TEMPLATE, "cpu"))


@dataclass(frozen=True)
class ModelEntry:
    """A row of the model list: an embedded model, a download or a file."""

    name: str
    task: ModelTask
    license: str
    origin: str
    path: Path | None = None  # None for an embedded model
    is_installed: bool = True

    def to_row(self, is_active: bool = False) -> list[str]:
        state = "in use" if is_active else "present" if self.is_installed else "to download"
        return [self.name, self.task.name.lower(), state, self.license, self.origin]


def get_models_directory() -> Path:
    return Path(os.environ.get("EYELINE_MODELS") or user_data_path("Eyeline", False) / "models")


def get_embedded_path(task: ModelTask) -> Path:
    """Embedded gaze targets are derived from the 3D gaze, so both tasks share one file."""
    is_mesh = task == ModelTask.TEMPLATE
    return eyeline_resources.TEMPLATE if is_mesh else eyeline_resources.HEAD_NETWORK


def _get_checkpoint_path(download: ModelDownload) -> Path:
    return get_models_directory() / download.url.rpartition("/")[2]


def get_backbone_directory(backbone: HubModel) -> Path:
    return get_models_directory() / backbone.repository.partition("/")[2]


def list_missing_backbone_files(backbone: HubModel | None) -> list[Path]:
    paths = [get_backbone_directory(backbone) / name for name in BACKBONE_FILES] if backbone else []
    return [path for path in paths if not path.is_file()]


def _create_entry(name: str, spec: ModelSpec, path: Path, is_installed: bool = True) -> ModelEntry:
    assert spec.task
    return ModelEntry(name, spec.task, spec.license, spec.origin, path, is_installed)


def describe_model_file(path: Path) -> ModelEntry:
    return _create_entry(path.name, require_model_spec(path), path)


def list_models() -> list[ModelEntry]:
    """List the embedded models, the downloads and the other files in the models directory."""
    entries = [
        ModelEntry(EMBEDDED, t, HEAD_NETWORK.license, HEAD_NETWORK.origin) for t in ModelTask
    ]
    for spec in MODEL_SPECS:
        for download in spec.downloads:
            path = _get_checkpoint_path(download)
            is_installed = path.is_file() and not list_missing_backbone_files(download.backbone)
            entries.append(_create_entry(download.name, spec, path, is_installed))
    listed_paths = {entry.path for entry in entries}
    for path in sorted(set(get_models_directory().glob("[!.]*")) - listed_paths):
        with suppress(EyelineError):  # not a model file
            entries.append(describe_model_file(path))
    return entries


def find_model(name_or_path: str | os.PathLike[str] | None, task: ModelTask) -> Path | None:
    """Resolve a path, or a name from `list_models`. Only an argument of None returns None."""
    if name_or_path is None:
        return None
    if os.path.exists(name_or_path):
        require_model_spec(Path(name_or_path), task)
        return Path(name_or_path)
    entries_by_name = {entry.name.lower(): entry for entry in list_models() if entry.task == task}
    entry = entries_by_name.get(str(name_or_path).lower())
    if entry is None:
        raise EyelineError(name_or_path, f"no such file, and none of {', '.join(entries_by_name)}")
    if not entry.is_installed:
        raise EyelineError(
            name_or_path, f"not downloaded yet; run `eyeline models --download {name_or_path}`"
        )
    return entry.path or get_embedded_path(task)


def find_model_paths(*names_or_paths: str | os.PathLike[str] | None) -> ModelPaths:
    """Apply `find_model` to arguments in the field order of ModelPaths."""
    return ModelPaths(*map(find_model, names_or_paths, ModelTask, strict=False))


def download_model(name: str, reporter: ProgressReporter) -> Path:
    """Download the missing files of model `name`, and return the models directory.

    Progress is reported in bytes, with the file name as the phase.
    """
    downloads = {d.name: (spec, d) for spec in MODEL_SPECS for d in spec.downloads}
    if name.lower() not in downloads:
        raise EyelineError(name, f"cannot be downloaded; choose {' or '.join(downloads)}")
    spec, download = downloads[name.lower()]

    def validate_checkpoint(path: Path) -> None:
        if detect_model_spec(path) is not spec:
            raise EyelineError(download.url, f"the download is not {spec.title}")

    if not (path := _get_checkpoint_path(download)).is_file():
        install_url(download.url, path, validate_checkpoint, reporter)
    if download.backbone:
        for path in list_missing_backbone_files(download.backbone):
            install_hub_file(download.backbone, path, reporter)
    return get_models_directory()
