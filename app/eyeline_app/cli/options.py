"""Options that several commands share. Flag names are explicit, as users' scripts rely on them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from eyeline.models.specs import ModelPaths

ModelOption = Annotated[
    str | None,
    typer.Option("--model", metavar="FILE", description="An Eyeline or Gaze360 gaze model."),
]
GazeTargetModelOption = Annotated[
    str | None,
    typer.Option(
        "--attention", metavar="NAME|FILE", description="A gaze target model; see `eyeline models`."
    ),
]
HeadMeshOption = Annotated[
    str | None,
    typer.Option("--template", metavar="FILE", description="Fit this SMPL, SMPL-X or FLAME head."),
]
DeviceOption = Annotated[
    str, typer.Option("--device", description="auto, cpu, cuda, cuda:N or mps.")
]
ProjectOption = Annotated[Path, typer.Option("--project", description="The project file.")]


def create_dataset_option(flag: str, help_text: str) -> Any:
    return typer.Option(flag, description=help_text, rich_help_panel="Datasets")


Gaze360Option = Annotated[
    Path | None,
    create_dataset_option("--gaze360", "Directory with imgs, and the lists or metadata.mat."),
]
XGazeOption = Annotated[
    Path | None, create_dataset_option("--ethxgaze", "Directory with train_test_split.json.")
]
GazeCaptureOption = Annotated[
    Path | None,
    create_dataset_option("--gazecapture", "Directory with the subjects and the 3D supplement."),
]
VideoAttentionTargetOption = Annotated[
    Path | None,
    create_dataset_option("--videoattentiontarget", "Directory with images and annotations."),
]
GazeFollowOption = Annotated[
    Path | None, create_dataset_option("--gazefollow", "Directory with *_annotations_release.txt.")
]


def parse_model_paths(*model_names: str | None) -> ModelPaths:
    from eyeline.models.registry import find_model_paths

    return find_model_paths(*model_names)


def collect_datasets(**directories: Path | None) -> dict[str, str]:
    """Map each dataset name to its directory, omitting those that were not given."""
    return {name: str(directory) for name, directory in directories.items() if directory}
