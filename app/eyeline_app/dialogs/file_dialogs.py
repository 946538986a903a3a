"""File dialogs for opening media, exporting and saving snapshots."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from eyeline.errors import EyelineError
from eyeline.jobs.exporting import ExportJob
from eyeline.jobs.format_registry import BasisUsage, ExportScope, ExportSpec, get_export_specs
from eyeline.media.discovery import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from eyeline.review.source_intervals import IntervalBasis
from eyeline.storage.project import PROJECT_SUFFIX, Project
from eyeline.utils.file_names import OVERLAY_SUFFIX
from eyeline.utils.output_guard import add_default_suffix
from eyeline.utils.progress import ProgressReporter
from eyeline_app.controllers.session import Session
from eyeline_app.dialogs.progress_dialog import ProgressDialog
from eyeline_app.rendering.export import render_export, save_image
from eyeline_app.rendering.image_conversion import to_array
from eyeline_app.state.exchange_messages import format_export_result
from eyeline_app.widgets.formatting import format_timestamp


def prompt_open_files(parent: QWidget, session: Session) -> None:
    patterns = " ".join(
        f"*{suffix}" for suffix in (PROJECT_SUFFIX, *VIDEO_SUFFIXES, *IMAGE_SUFFIXES)
    )
    filters = f"Projects, videos and images ({patterns});;All files (*)"
    session.open(QFileDialog.getOpenFileNames(parent, "Open", "", filters)[0])


def prompt_open_directory(parent: QWidget, session: Session) -> None:
    if directory := QFileDialog.getExistingDirectory(parent, "Open folder"):
        session.open([directory])


def prompt_export(
    parent: QWidget,
    session: Session,
    format_name: str,
    basis: IntervalBasis | None = None,
    current_source_only: bool = False,
) -> None:
    """Ask for an output path and export. A per-source format exports the current source."""
    project, spec = session.project, get_export_specs()[format_name]
    assert project
    source_id = None
    if current_source_only or spec.scope is ExportScope.PER_SOURCE:
        source_id = session.source_id
    # The stem suffix prevents overwriting an imported file that is named after the video.
    stem = (project.sources[source_id] if source_id else project).path.stem
    default_name = f"{stem}{spec.stem_suffix or f'-{format_name}'}{spec.suffixes[0]}"
    filters = _build_export_filters(spec, basis, IntervalBasis.select_default(project))
    file_name, selected_filter = QFileDialog.getSaveFileName(
        parent, "Export", str(project.directory / default_name), ";;".join(filters)
    )
    if not file_name:
        return
    try:
        path = add_default_suffix(file_name, spec.suffixes[0])
    except EyelineError as error:
        session.notifier.show_error(error)
        return
    basis = filters.get(selected_filter, next(iter(filters.values())))
    job = ExportJob(format_name, path, basis, source_id)
    if spec.is_long_running:
        task = partial(_run_export_task, job, project.path)
        ProgressDialog(parent, session, f"Export {path.name}", task, lambda: None).open()
    else:
        session.task_queue.submit(
            lambda: format_export_result(render_export(job, project)), session.notifier.show_status
        )


def _build_export_filters(
    spec: ExportSpec, basis: IntervalBasis | None, default_basis: IntervalBasis
) -> dict[str, IntervalBasis | None]:
    """Return the basis for each name filter. The first filter is the default."""
    suffixes = spec.suffixes if spec.suffix_selects_encoding else spec.suffixes[:1]
    pattern = f"({' '.join(f'*{suffix}' for suffix in suffixes)})"
    if spec.basis_usage is not BasisUsage.SELECTABLE:
        return {f"{', '.join(suffix[1:].upper() for suffix in suffixes)} {pattern}": basis}
    options = basis or default_basis, *reversed(IntervalBasis)
    filters: dict[str, IntervalBasis | None] = {
        f"Basis: {option} {pattern}": option for option in options
    }
    if spec.supports_proposals and default_basis == IntervalBasis.REVIEWER:
        filters[f"Verdicts and unreviewed proposals {pattern}"] = None
    return filters


def _run_export_task(job: ExportJob, project_path: Path, reporter: ProgressReporter) -> str:
    with Project.open(project_path, "read") as project:
        return format_export_result(render_export(job, project, reporter))


def prompt_snapshot(view: QWidget, session: Session) -> None:
    """Save the current contents of `view` as an image."""
    image = to_array(view.grab().toImage())
    display_frame = session.viewer.display_frame
    project = session.project
    has_verdicts = bool(session.viewer.verdicts)
    file_name = f"snapshot{OVERLAY_SUFFIX}.png"  # media discovery skips this suffix
    default_path = str(project.directory / file_name if project else file_name)
    if display_frame and (
        file_name := QFileDialog.getSaveFileName(view, "Snapshot", default_path, "*.png *.jpg")[0]
    ):
        with session.notifier.report_errors():
            path = add_default_suffix(file_name, ".png")
            if project:
                project.check_export_path(path)
            basis = "reviewer, else model" if has_verdicts else "model"
            save_image(
                image, path, f"basis: {basis}; at {format_timestamp(display_frame.frame.time)}"
            )
            session.notifier.show_status(f"Wrote the snapshot to {path}")
