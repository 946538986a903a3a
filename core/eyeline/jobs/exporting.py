"""The export job: load a format's data from a project and pass it to the format's writer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from eyeline.errors import EyelineError
from eyeline.jobs.format_registry import (
    BasisUsage,
    ExportScope,
    ExportSpec,
    check_export_suffix,
    get_export_specs,
)
from eyeline.review.source_intervals import (
    IntervalBasis,
    SourceIntervals,
    format_caption,
    load_source_intervals,
)
from eyeline.review.summary import PairSummary, summarize_source
from eyeline.storage.export_queries import count_reviewed_labels
from eyeline.storage.project import Project
from eyeline.utils.files import iter_numbered_names
from eyeline.utils.output_guard import OutputGuard
from eyeline.utils.progress import ProgressReporter, WarningCollector

type Writer = Callable[[Any, Path], int]


@dataclass(frozen=True)
class ExportContext:
    """The input of a data loader for one output file."""

    job: ExportJob
    project: Project
    basis: IntervalBasis
    sources: list[SourceIntervals]
    reporter: ProgressReporter

    @property
    def includes_proposals(self) -> bool:
        """Whether the model's unreviewed proposals accompany the reviewer's verdicts."""
        is_default = self.job.basis is None and self.basis == IntervalBasis.REVIEWER
        return is_default and self.job.spec.supports_proposals


@dataclass(frozen=True)
class ExportResult:
    job: ExportJob
    count: int  # in `job.spec.unit`
    basis: IntervalBasis
    caption: str | None = None  # basis, coverage and flags of the exported sources
    proposal_count: int = 0  # unreviewed proposals among `count`, if the basis is not the model
    reviewed_label_count: int | None = None


@dataclass(frozen=True)
class ExportJob:
    format_name: str
    output_path: Path
    basis: IntervalBasis | None = None  # by default, `IntervalBasis.select_default`
    source: str | int | None = None  # source name or id; by default, all sources
    split: str = ""  # substring of the origin of the imported labels to export
    time_s: float = 0  # of a snapshot

    @property
    def spec(self) -> ExportSpec:
        return get_export_specs()[self.format_name]

    def run(
        self,
        project: Project,
        reporter: ProgressReporter | None = None,
        writer: Writer | None = None,
    ) -> ExportResult:
        """Write the output. The application passes the `writer` of a rendered format."""
        project.check_export_path(self.output_path)
        check_export_suffix(self.format_name, self.output_path)
        spec, context = self.spec, self._create_context(project, reporter or WarningCollector())
        write = writer or resolve_name(spec.writer)

        def write_file(file_context: ExportContext, path: Path) -> int:
            return write(resolve_name(spec.data)(file_context) if spec.data else file_context, path)

        if spec.scope is ExportScope.PER_SOURCE:
            count = self._write_per_source(context, write_file)
        else:
            count = write_file(context, self.output_path)
        return self._build_result(context, count)

    def _create_context(self, project: Project, reporter: ProgressReporter) -> ExportContext:
        basis = self.basis or IntervalBasis.select_default(project)
        if self.spec.basis_usage is BasisUsage.NONE:
            basis = IntervalBasis.MODEL
        if self.spec.scope is ExportScope.LABELS:
            if self.basis == IntervalBasis.MODEL or self.source:
                cause = "exports all imported labels; --source and --basis model do not apply"
                raise EyelineError(self.format_name, cause)
            basis = IntervalBasis.REVIEWER if basis == IntervalBasis.MODEL else basis
            return ExportContext(self, project, basis, [], reporter)
        source = self.source
        source_id = project.sources.get_by_name(source).id if isinstance(source, str) else source
        sources = load_source_intervals(project, basis, source_id)
        return ExportContext(self, project, basis, sources, reporter)

    def _build_result(self, context: ExportContext, count: int) -> ExportResult:
        result = ExportResult(self, count, context.basis)
        if self.spec.scope is ExportScope.PROJECT:
            return result
        if self.spec.scope is ExportScope.LABELS:
            include_merged = context.basis == IntervalBasis.CONSENSUS
            reviewed_count = count_reviewed_labels(context.project, include_merged)
            return replace(result, reviewed_label_count=reviewed_count)
        proposal_count = sum(
            interval.verdict is None
            for source in (context.sources if context.includes_proposals else ())
            for interval in source.timeline.list_reviewable_intervals()
        )
        caption = format_caption(context.sources)
        return replace(result, caption=caption, proposal_count=proposal_count)

    def _write_per_source(
        self, context: ExportContext, write_file: Callable[[ExportContext, Path], int]
    ) -> int:
        """Validate every output path first, then write one output for each source."""
        project, guard, outputs = context.project, OutputGuard(self.output_path), []
        file_lister = self.spec.file_lister
        for source, path in zip(context.sources, self._assign_paths(context.sources), strict=True):
            files = resolve_name(file_lister)(path) if file_lister else [path]
            owner = f"{project.path.resolve()}\0{source.source_record.id}\0"
            for file in files:
                project.check_export_path(file)
            derived_files = [file for file in files if file != self.output_path]
            for file in derived_files:
                guard.check_replaceable(file, owner)
            outputs.append((source, path, owner, derived_files))
        count = 0
        for source, path, owner, derived_files in outputs:
            count += write_file(replace(context, sources=[source]), path)
            for file in derived_files:
                guard.record_file(file, owner)
        return count

    def _assign_paths(self, sources: list[SourceIntervals]) -> list[Path]:
        """Return `output_path` for a single source, or a unique path in that directory for each."""
        if not sources:
            raise EyelineError(self.output_path, "the project has no sources")
        if not self.output_path.is_dir():
            if len(sources) == 1:
                return [self.output_path]
            if self.output_path.suffix:
                cause = "this format stores one video; select it with --source, or give a directory"
                raise EyelineError(self.output_path, cause)
        spec, paths_by_name = self.spec, dict[str, Path]()
        suffix = spec.suffixes[0] if spec.source_suffix is None else spec.source_suffix
        for source in sources:
            stem = source.source_record.path.stem
            names = iter_numbered_names(stem if suffix else stem.replace(".", "_"), suffix)
            name = next(name for name in names if name.lower() not in paths_by_name)
            paths_by_name[name.lower()] = self.output_path / name
        return list(paths_by_name.values())


def summarize_sources(sources: Iterable[SourceIntervals]) -> list[PairSummary]:
    return [pair for source in sources for pair in summarize_source(source)]
