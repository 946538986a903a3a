"""Dataset and split names, as used by the command line and in `run.json`."""

from typing import Literal

SplitName = Literal["train", "validation", "test"]
DatasetName = Literal["gaze360", "ethxgaze", "gazecapture", "videoattentiontarget", "gazefollow"]
GAZE_TARGET_DATASETS = {"videoattentiontarget", "gazefollow"}
