"""The implementation of `eyeline.analyze`."""

import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from eyeline.errors import EyelineError, convert_error
from eyeline.jobs.analysis_driver import AnalysisDriver
from eyeline.media.discovery import expand_input, open_source
from eyeline.models.specs import ModelPaths
from eyeline.structures.scene import Scene
from eyeline.utils.progress import WarningCollector

# The embedded models are cached, because loading takes far longer than analyzing one image.
_load_cached_driver = cache(AnalysisDriver.load)


def iter_scenes(input_path: str, model_paths: ModelPaths, device: str) -> Iterator[Scene]:
    """Yield the scenes of every source under `input_path`, then raise the first source error."""
    driver = (AnalysisDriver.load if any(model_paths) else _load_cached_driver)(model_paths, device)
    names = expand_input(input_path, collector := WarningCollector())
    for notice in collector.warnings:
        warnings.warn(str(notice), stacklevel=2)
    failures: list[EyelineError] = []
    for name in names:
        try:
            source = open_source(Path(name))
            yield from (scene for _, scene in driver.iter_frames(source, name=name))
            if source.warning:
                warnings.warn(f"{name}: {source.warning}", stacklevel=2)
        except Exception as error:
            failures.append(convert_error(error, name))
    if failures:
        for failure in failures[1:]:
            failures[0].add_note(str(failure))
        raise failures[0]
