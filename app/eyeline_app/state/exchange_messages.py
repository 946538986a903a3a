"""Text for the results of import and export jobs, in the command line and the window."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from eyeline.jobs import import_results as results

if TYPE_CHECKING:
    from eyeline.jobs.exporting import ExportResult

MAX_LISTED_NAMES = 20


def format_export_result(result: ExportResult) -> str:
    job, details = result.job, result.caption
    content = f"{result.count:,} {job.spec.unit}" if job.spec.unit else f"the {job.format_name}"
    if result.reviewed_label_count is not None:
        details = f"basis: {result.basis}, else as imported;"
        details += f" {result.reviewed_label_count:,} are judged in all"
    elif result.proposal_count and details:
        verdict_count = result.count - result.proposal_count
        details = (
            f"basis: {result.basis} for {verdict_count:,},"
            f" model for {result.proposal_count:,} unreviewed proposal(s);"
            f" {details.partition('; ')[2]}"
        )
    return f"Wrote {content} to {job.output_path}" + (f" ({details})" if details else "")


def format_import_results(import_results: Iterable[results.ImportResult]) -> str:
    return "\n".join("".join(_iter_text_parts(result)) for result in import_results)


def _iter_text_parts(result: results.ImportResult) -> Iterator[str]:
    match result:
        case results.IntervalImportResult(name, count, new_count, skipped_count, project_names):
            yield f"{name}: {count:,} interval(s), of which {new_count:,} are new"
            if skipped_count:
                yield f"; {skipped_count:,} of the model's, or in other tiers, are passed over"
            for file_name, project_name in project_names.items():
                yield f"\n{file_name!r} is imported as {project_name!r}, whose head its boxes show"
        case results.TrackImportResult(name, track_count, box_count):
            yield f"{name}: {track_count:,} track(s), with {box_count:,} new box(es)"
        case results.CreatedPeople(names):
            yield f"Created people: {_format_names(names)}"
        case results.SkippedTiers(names):
            yield f"Skipped tiers (import one with --tier): {_format_names(names)}"
        case results.SkippedPredictions(row_count):
            yield f"{row_count:,} row(s) of the model's are passed over"
        case results.LabelImportResult(name, count, missing_video_count, missing_boxes_count):
            yield f"{name} holds {count:,} pair label(s)"
            if missing_video_count is not None:
                yield f": {missing_video_count:,} without video,"
                yield f" {missing_boxes_count:,} without boxes"
        case results.DensePoseImportResult(mesh_name, count, fragment_count, placeholder_count):
            yield f"Fitted the {mesh_name} head to {count:,} head(s)"
            if fragment_count:
                yield f"; {fragment_count:,} were mere fragments"
            if placeholder_count:
                yield f". {placeholder_count:,} IUV image(s) stand in"
                yield " for pictures that were not found"
        case results.PanopticImportResult(keyframe_count, view_count):
            yield f"The vote found a LAEO pair in {keyframe_count:,} second(s);"
            yield f" {view_count:,} view(s) of them are queued"


def _format_names(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    remainder = f" and {len(names) - MAX_LISTED_NAMES:,} more" * (len(names) > MAX_LISTED_NAMES)
    return ", ".join(map(repr, names[:MAX_LISTED_NAMES])) + remainder
