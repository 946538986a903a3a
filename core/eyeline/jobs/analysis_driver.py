"""The analysis driver behind the Python API, batch tasks and incremental project analysis."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol, Self

from eyeline.analysis.analyzer import AnalysisRequest, Analyzer
from eyeline.errors import EyelineError, convert_error
from eyeline.media.source import Frame, MediaSource
from eyeline.models.specs import ModelPaths
from eyeline.structures.scene import AnalysisMethod, Scene


class AnalyzerUnavailableError(EyelineError):
    """An error that prevents the analysis of every source, such as a model that does not load."""


class SceneProducer(Protocol):
    """An `AnalysisDriver`, or its proxy in another process."""

    model_paths: ModelPaths

    def wait_until_ready(self) -> tuple[AnalysisMethod, str]:
        """Wait for the models to load, and return the analysis method and the device name."""

    def iter_scenes(self, source: MediaSource, request: AnalysisRequest) -> Iterator[Scene]:
        """Yield the scene of each decodable frame in `request`."""


@contextmanager
def wrap_load_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        converted = convert_error(error, "loading the models")
        raise AnalyzerUnavailableError(converted.subject, converted.cause) from error


class AnalysisDriver:
    """Runs an analyzer in this process. Every failure is raised as an EyelineError."""

    def __init__(self, analyzer: Analyzer) -> None:
        self.analyzer = analyzer
        self.model_paths = analyzer.models.model_paths

    @classmethod
    def load(cls, model_paths: ModelPaths, device: str) -> Self:
        with wrap_load_errors():
            from eyeline.models.model_bundle import ModelBundle  # imports torch

            return cls(Analyzer(ModelBundle(model_paths, device)))

    def wait_until_ready(self) -> tuple[AnalysisMethod, str]:
        return self.analyzer.method, self.analyzer.models.device

    def iter_frames(
        self, source: MediaSource, request: AnalysisRequest | None = None, name: str | None = None
    ) -> Iterator[tuple[Frame, Scene]]:
        """Yield each frame with its scene. `name` replaces the path in scenes and errors."""
        name = name or str(source.path)
        try:
            yield from self.analyzer.analyze(source, name, request)
        except EyelineError:
            raise
        except Exception as error:
            raise convert_error(error, name) from error

    def iter_scenes(self, source: MediaSource, request: AnalysisRequest) -> Iterator[Scene]:
        return (scene for _, scene in self.iter_frames(source, request))
