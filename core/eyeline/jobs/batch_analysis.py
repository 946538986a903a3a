"""`eyeline analyze`: distributes sources to workers, and alone writes the tables and project."""

import hashlib
import json
import queue
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path

from eyeline.analysis.analyzer import get_analysis_method
from eyeline.errors import EyelineError, Notice, convert_error, wrap_os_errors
from eyeline.formats.scene_tables import TABLE_HEADERS, has_table_header, open_scene_tables
from eyeline.jobs.analysis_driver import AnalyzerUnavailableError
from eyeline.jobs.analysis_task import AnalysisTask, SinkFactory
from eyeline.jobs.box_prompts import collect_box_prompts
from eyeline.jobs.executors import count_usable_cores, run_locally, run_on_cluster
from eyeline.jobs.result_cache import CachedResult
from eyeline.media.discovery import check_readable
from eyeline.media.video_reader import VideoSource
from eyeline.models.specs import ModelPaths
from eyeline.storage.annotations import load_annotations
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.structures.annotations import SplitScreenFlag
from eyeline.utils.files import lock_directory
from eyeline.utils.open_projects import get_file_id
from eyeline.utils.output_guard import OutputGuard
from eyeline.utils.progress import ProgressReporter

CACHE_DIRECTORY_NAME = ".unfinished"  # holds the results from which a run resumes
STORE_BATCH_SIZE = 200  # frames per transaction
MAX_WORKER_COUNT = 32
OUTPUT_OWNER = "analyze"
ANALYSIS_PHASE = "Analysing"


@dataclass(frozen=True)
class BatchResult:
    frame_count: int
    device_names: list[str]


@dataclass
class BatchAnalysis:
    output_directory: Path
    model_paths: ModelPaths
    device: str
    reporter: ProgressReporter  # progress is in bytes of input
    project: Project | None = None
    overlay: Callable[[Path], SinkFactory] | None = None
    scheduler: str | None = None
    worker_count: int | None = None
    _has_unstored_results: bool = field(default=False, init=False)

    def run(self, names: Sequence[str]) -> BatchResult:
        """Analyze the files `names`. A source that fails is reported and skipped."""
        with self._open_cache_directory() as directory:
            guard = OutputGuard(self.output_directory)
            self._check_tables(guard)
            tasks = dict(self._create_tasks(names, directory, guard))
            overlay_paths = [task.overlay.path for task in tasks.values() if task.overlay]
            results = dict[str, CachedResult]()
            with guard.record_writes(overlay_paths, OUTPUT_OWNER):
                for name, result in self._collect_results(tasks):
                    self._store_result(name, tasks[name], result)
                    results[name] = result
            for name, result in results.items():
                if result.decode_warning:
                    self.reporter.warn(Notice(name, result.decode_warning))
            frame_count = 0
            # A run without any readable input leaves existing tables as they are.
            if results or not (self.output_directory / "heads.csv").exists():
                ordered_results = {name: results[name] for name in names if name in results}
                frame_count = self._write_tables(ordered_results, guard)
        return BatchResult(frame_count, sorted({result.device for result in results.values()}))

    def _check_tables(self, guard: OutputGuard) -> list[Path]:
        """Return the tables' paths. Those of earlier releases are recognized by their header."""
        paths = [self.output_directory / name for name in TABLE_HEADERS]
        for path in paths:
            guard.check_replaceable(path, OUTPUT_OWNER, has_table_header)
        return paths

    def _write_tables(self, results: dict[str, CachedResult], guard: OutputGuard) -> int:
        """Write heads.csv and pairs.csv, and return the frame count."""
        frame_count = 0
        with (
            guard.record_writes(self._check_tables(guard), OUTPUT_OWNER),
            open_scene_tables(self.output_directory) as write_scene,
        ):
            for name, result in results.items():
                is_split_screen = self._is_split_screen(name)
                for scene in result.iter_scenes(name):
                    write_scene(scene.strip_relations() if is_split_screen else scene)
                    frame_count += 1
        return frame_count

    def _is_split_screen(self, name: str) -> bool:
        project = self.project
        if not (project and load_annotations(project, SplitScreenFlag)):
            return False
        record = project.sources.find_by_path(Path(name))
        return bool(record and load_annotations(project, SplitScreenFlag, source_id=record.id))

    @contextmanager
    def _open_cache_directory(self) -> Iterator[Path]:
        """Lock the cache. It is kept only if it has results that the tables or the project lack."""
        directory, is_disposable = self.output_directory / CACHE_DIRECTORY_NAME, False
        if self.output_directory.is_file():
            raise EyelineError(self.output_directory, "is a file, not a directory")
        try:
            with lock_directory(directory):
                try:
                    yield directory
                    is_disposable = not self._has_unstored_results
                finally:
                    is_disposable = is_disposable or not any(directory.glob("*.jsonl"))
        finally:
            if is_disposable:
                shutil.rmtree(directory, ignore_errors=True)

    def _create_tasks(
        self, names: Sequence[str], directory: Path, guard: OutputGuard
    ) -> Iterator[tuple[str, AnalysisTask]]:
        project, method = self.project, get_analysis_method(self.model_paths)
        resolve_path = Path.absolute if self.scheduler else Path
        model_paths = ModelPaths(*(path and resolve_path(path) for path in self.model_paths))
        source_paths = [record.path for record in project.sources.list_records()] if project else []
        input_ids = {get_file_id(path) for path in (*map(Path, names), *source_paths)} - {None}
        for name in names:
            try:
                check_readable(path := Path(name))
                box_prompts, stat, index = {}, path.stat(), None
                if project and (record := project.sources.find_by_path(path)):
                    source = project.sources.open_media(record.id)
                    frames = range(len(source))
                    box_prompts = collect_box_prompts(project, record.id, source, frames)
                    index = source.index if isinstance(source, VideoSource) else None
                if overlay := self.overlay(path) if self.overlay else None:
                    if get_file_id(overlay.path) in input_ids:
                        raise EyelineError(overlay.path, "is an input; no overlay may replace it")
                    guard.check_replaceable(overlay.path, OUTPUT_OWNER)
            except Exception as error:
                self.reporter.warn(convert_error(error, name))
                continue
            cache_key = name, stat.st_size, stat.st_mtime_ns, method, box_prompts, repr(overlay)
            digest = hashlib.sha256(json.dumps(cache_key).encode()).hexdigest()
            task = AnalysisTask(
                source_path=resolve_path(path),
                size_bytes=stat.st_size,
                result_path=resolve_path(directory / f"{digest[:32]}.jsonl"),
                model_paths=model_paths,
                method=method,
                box_prompts=box_prompts,
                overlay=overlay,
                index=index,
            )
            yield name, task

    def _collect_results(
        self, tasks: dict[str, AnalysisTask]
    ) -> Iterator[tuple[str, CachedResult]]:
        """Yield the cached results, and then those of the remaining tasks as they complete."""
        pending_tasks = {}
        for name, task in tasks.items():
            try:
                result = CachedResult(task.result_path)
            except EyelineError:
                pending_tasks[name] = task
            else:
                yield name, result
        if cached_count := len(tasks) - len(pending_tasks):
            text = f"{cached_count:,} of {len(tasks):,} were done already"
            self.reporter.warn(Notice("Resuming", text))
        if pending_tasks:
            yield from self._run_tasks(pending_tasks)

    def _run_tasks(self, tasks: dict[str, AnalysisTask]) -> Iterator[tuple[str, CachedResult]]:
        # Largest first, so that no worker ends with a long task while the others are idle.
        ordered_tasks = sorted(tasks.values(), key=lambda task: -task.size_bytes)
        pending_names = {task.result_path: name for name, task in tasks.items()}
        total_bytes, completed_bytes = sum(task.size_bytes for task in ordered_tasks), 0
        useful_count = round(total_bytes / ordered_tasks[0].size_bytes)
        default_count = min(useful_count, count_usable_cores(), MAX_WORKER_COUNT)
        worker_count = min(self.worker_count or default_count, len(tasks))
        with (
            run_on_cluster(ordered_tasks, self.device, self.scheduler)
            if self.scheduler
            else run_locally(ordered_tasks, self.device, worker_count)
        ) as completed_tasks:
            while pending_names:
                try:
                    task, error = completed_tasks.get(timeout=0.5)
                except queue.Empty:
                    fractions = _read_progress_fractions(ordered_tasks[0].result_path.parent)
                    partial_bytes = sum(
                        int(tasks[pending_names[path]].size_bytes * fraction)
                        for path, fraction in fractions
                        if path in pending_names
                    )
                    self.reporter.update(
                        ANALYSIS_PHASE, completed_bytes + partial_bytes, total_bytes
                    )
                    continue
                name = pending_names.pop(task.result_path)
                completed_bytes += task.size_bytes
                self.reporter.update(ANALYSIS_PHASE, completed_bytes, total_bytes)
                if error is None:
                    yield name, CachedResult(task.result_path)
                elif isinstance(error, EyelineError) and not _is_fatal_error(error, task):
                    self.reporter.warn(error)
                else:
                    raise error

    def _store_result(self, name: str, task: AnalysisTask, result: CachedResult) -> None:
        """Replace the source's predictions in the project, if any. Annotations are kept."""
        if not (project := self.project):
            return
        try:
            record = project.sources.add_source(Path(name), len(result))
            predictions = PredictionStore(project, record.id)
            predictions.reset_analysis(task.method, result)
            for scenes in batched(result.iter_scenes(name), STORE_BATCH_SIZE, strict=False):
                predictions.add_scenes(list(scenes))
            predictions.mark_complete()
        except Exception as error:
            failure = convert_error(error, name)
            self._has_unstored_results |= failure.subject == project.path
            self.reporter.warn(failure)


def _is_fatal_error(error: EyelineError, task: AnalysisTask) -> bool:
    """Whether every other task would fail too: the models do not load, or the disk is full."""
    return isinstance(error, AnalyzerUnavailableError) or error.subject == task.result_path


def _read_progress_fractions(directory: Path) -> Iterator[tuple[Path, float]]:
    """Yield each running task's result path and completed fraction."""
    for path in directory.glob("*.progress"):
        with suppress(EyelineError, ValueError), wrap_os_errors(path):
            yield path.with_suffix(".jsonl"), float(path.read_bytes())
