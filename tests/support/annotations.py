"""Helpers that annotate the demo video, whose tracks are 1, 2 and 3 from the left."""

from pkgutil import resolve_name

from eyeline.annotation.identities import IdentityMap
from eyeline.annotation.interval_editor import IntervalEditor
from eyeline.annotation.timeline import PairTimeline, make_pair_key
from eyeline.annotation.track_editor import TrackEditor
from eyeline.jobs.annotation_import import FileImport
from eyeline.jobs.format_registry import get_import_specs
from eyeline.jobs.importing import ImportOptions
from eyeline.review.source_intervals import IntervalBasis, SourceIntervals
from eyeline.storage.history import EditHistory
from eyeline.storage.predictions import PredictionStore
from eyeline.structures.annotations import Answer
from eyeline.utils.progress import WarningCollector


def load_timeline(project, source_id=1):
    return PairTimeline(IdentityMap(PredictionStore(project, source_id)))


def name_track(project, track_id, name):
    editor = TrackEditor(load_timeline(project), project.sources.open_media(1).times)
    EditHistory(project).apply_edit(editor.set_name(track_id, name))


def annotate_spans(project, track_ids, *spans):
    """Each span is a first and last frame and an answer."""
    for first_frame, last_frame, answer in spans:
        editor = IntervalEditor(load_timeline(project), project.sources.open_media(1).times)
        EditHistory(project).apply_edit(
            editor.overwrite_range(
                make_pair_key(*track_ids), first_frame, last_frame, Answer(answer), "manual"
            )
        )


def list_annotated_spans(project, basis="reviewer"):
    """Return (first frame, last frame, answer) rows by the pair's names or track numbers."""
    source_intervals = SourceIntervals(project, 1, IntervalBasis(basis))
    return {
        tuple(sorted(name.removeprefix("P") for name in source_intervals.get_names(tracks))): [
            (interval.first_frame, interval.last_frame, interval.answer) for interval in intervals
        ]
        for tracks, intervals in source_intervals.intervals.items()
    }


def import_file(project, format_name, file, **options):
    """Import `file` into the open `project`, and return the warnings as text."""
    (importer,) = resolve_name(get_import_specs()[format_name].importer).args
    reporter = WarningCollector()
    list(FileImport(project, file, ImportOptions(**options), reporter).run(importer))
    return list(map(str, reporter.warnings))
