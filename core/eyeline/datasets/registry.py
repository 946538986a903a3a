"""The registry of published datasets with 3D gaze labels, which are read in place."""

from collections.abc import Callable
from pathlib import Path

from eyeline.datasets.gaze360 import Gaze360Dataset
from eyeline.datasets.gazecapture import GazeCaptureDataset
from eyeline.datasets.head_crops import HeadDataset
from eyeline.datasets.names import SplitName
from eyeline.datasets.xgaze import XGazeDataset
from eyeline.errors import EyelineError
from eyeline.media.discovery import check_directory

DATASET_READERS: dict[str, Callable[[Path, SplitName], HeadDataset]] = {
    "gaze360": Gaze360Dataset,
    "ethxgaze": XGazeDataset,
    "gazecapture": GazeCaptureDataset,
}


def open_dataset(
    dataset_name: str, directory: Path, split: SplitName, required: bool = True
) -> HeadDataset:
    """Open `split` of a dataset. An empty split raises EyelineError if `required`."""
    check_directory(directory)
    try:
        dataset = DATASET_READERS[dataset_name](directory, split)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise EyelineError(directory, f"invalid {dataset_name} layout ({error})") from error
    if required and not len(dataset):
        raise EyelineError(directory, f"no labelled heads in the {split} split of {dataset_name}")
    return dataset
