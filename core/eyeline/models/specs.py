"""The types that describe supported models and the files selected for each task."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import NamedTuple

import eyeline_resources
from eyeline.models.downloads import HubModel
from eyeline.models.metadata import ModelMetadata

HEADER_SEARCH_BYTES = 2**20  # every checkpoint format lists tensor names before tensor data


class ModelTask(Enum):
    """Each value is the task's field in ModelPaths and its command-line option."""

    GAZE = "model"
    ATTENTION = "attention"
    TEMPLATE = "template"

    @property
    def stored_name(self) -> str:
        """The prefix of adopted model files in a project's `NAME-training` directory."""
        return _STORED_TASK_NAMES[self]


_STORED_TASK_NAMES = {
    ModelTask.GAZE: "model",
    ModelTask.ATTENTION: "attention",
    ModelTask.TEMPLATE: "template",
}


class ModelPaths(NamedTuple):
    """The model file for each task, in ModelTask order. None selects the embedded model."""

    model: Path | None = None
    attention: Path | None = None
    template: Path | None = None

    def get_path(self, task: ModelTask) -> Path | None:
        return dict(zip(ModelTask, self, strict=True))[task]

    def clear_path(self, task: ModelTask) -> ModelPaths:
        """Return a copy that selects the embedded model for `task`."""
        return ModelPaths(*(None if key is task else self.get_path(key) for key in ModelTask))

    def exclude_embedded(self) -> ModelPaths:
        """Replace the paths of embedded models with None."""
        embedded_paths = eyeline_resources.HEAD_NETWORK, eyeline_resources.TEMPLATE
        return ModelPaths(*(None if path in embedded_paths else path for path in self))

    def merge_defaults(self, defaults: ModelPaths) -> ModelPaths:
        return ModelPaths(*(path or default for path, default in zip(self, defaults, strict=True)))


@dataclass(frozen=True)
class ModelDownload:
    """A published checkpoint that `eyeline models --download NAME` installs."""

    name: str
    url: str
    backbone: HubModel | None = None  # pretrained weights that the checkpoint omits


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """A supported model file type."""

    name: str
    title: str  # noun phrase for error messages
    task: ModelTask | None  # None: recognized, but not usable on its own
    marker: bytes  # identifies the file type, typically a tensor name
    # "module:callable", imported on first use. It takes a path and a torch device name and returns
    # a GazePredictor, GazeTargetPredictor or HeadMesh, according to `task`.
    loader: str = ""
    license: str = ""
    origin: str = ""
    # For the gaze task; must not import torch.
    read_metadata: Callable[[Path], ModelMetadata] = lambda _: ModelMetadata(gaze_only=True)
    downloads: Collection[ModelDownload] = ()
    search_bytes: int = HEADER_SEARCH_BYTES  # length of the file prefix that contains `marker`
