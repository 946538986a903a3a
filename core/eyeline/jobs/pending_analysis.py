"""Resumable analysis of all the sources and keyframes that a project has no results for."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from eyeline.errors import EyelineError, convert_error
from eyeline.jobs.analysis_driver import AnalyzerUnavailableError, SceneProducer
from eyeline.jobs.project_analysis import AnalysisUpdate, IncrementalAnalysis
from eyeline.storage.analysis_status import find_unfinished_source
from eyeline.storage.keyframes import Keyframe, find_pending_keyframe
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.utils.process import RequestInterruptedError


class PendingAnalysis:
    """A source that fails is passed to `on_error` once, with its id, and then skipped."""

    def __init__(
        self,
        project: Project,
        analyzer: SceneProducer,
        on_error: Callable[[int, EyelineError], object],
    ) -> None:
        self._project, self._on_error, self._last_source_id = project, on_error, 1
        self.failed_source_ids: set[int] = set()
        self.get_source_analysis = lru_cache(4)(
            lambda source_id: IncrementalAnalysis(analyzer, PredictionStore(project, source_id))
        )

    def catch_source_errors(
        self, source_id: int, updates: Iterator[AnalysisUpdate]
    ) -> Iterator[AnalysisUpdate]:
        try:
            if source_id not in self.failed_source_ids:
                yield from updates
        except AnalyzerUnavailableError, RequestInterruptedError:
            raise
        except Exception as error:
            self.failed_source_ids.add(source_id)
            self._on_error(source_id, convert_error(error, self._project.sources[source_id].path))

    def analyze_keyframe(self, keyframe: Keyframe) -> Iterator[AnalysisUpdate]:
        yield from self.get_source_analysis(keyframe.source_id).analyze_keyframe(keyframe)

    def analyze_all(self) -> Iterator[AnalysisUpdate]:
        """Analyze in order of source id, starting at the most recently analyzed source."""
        for min_source_id in (self._last_source_id, 1):
            while source_id := find_unfinished_source(self._project, min_source_id):
                self._last_source_id, min_source_id = source_id, source_id + 1
                yield from self.catch_source_errors(source_id, self._analyze_source(source_id))

    def _analyze_source(self, source_id: int) -> Iterator[AnalysisUpdate]:
        analysis = self.get_source_analysis(source_id)
        while keyframe := find_pending_keyframe(self._project, source_id):
            yield from analysis.analyze_keyframe(keyframe)
        if not analysis.has_labels:
            while (start := analysis.find_missing_frame(0)) is not None:
                yield from analysis.analyze_from(start)
            analysis.finish()
