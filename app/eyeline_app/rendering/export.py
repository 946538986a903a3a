"""Writers of the rendered export formats: overlay video, snapshot and plot."""

from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
from PIL import Image, PngImagePlugin

from eyeline.errors import EyelineError
from eyeline.jobs.exporting import ExportContext, ExportJob, ExportResult
from eyeline.media.source import Frame
from eyeline.media.video_writer import open_video_writer
from eyeline.review.source_intervals import IntervalBasis, SourceIntervals, format_caption
from eyeline.storage.project import Project
from eyeline.structures.annotations import Answer
from eyeline.utils.files import write_atomically
from eyeline.utils.progress import ProgressReporter
from eyeline_app.rendering import offscreen
from eyeline_app.rendering.overlay import select_links
from eyeline_app.rendering.overlay_writer import render_overlay

IMAGE_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".pdf": "PDF"}


def render_export(
    job: ExportJob, project: Project, reporter: ProgressReporter | None = None
) -> ExportResult:
    """Run `job`. The writer of a rendered format is resolved within this package."""
    writer = None if job.spec.data else resolve_name(f"{__package__}.{job.spec.writer}")
    return job.run(project, reporter, writer)


def save_image(image: np.ndarray, path: Path, description: str) -> None:
    image_format = IMAGE_FORMATS.get(path.suffix.lower() or ".png")
    if image_format is None:
        suffixes = ", ".join(IMAGE_FORMATS)
        raise EyelineError(path, f"the image suffix must be one of {suffixes}, not {path.suffix}")
    (png_info := PngImagePlugin.PngInfo()).add_text("Description", description)
    with write_atomically(path) as temporary_path:
        Image.fromarray(image).save(
            temporary_path,
            image_format,
            pnginfo=png_info,
            comment=description.encode(),
            subject=description,
            quality=92,
        )


def _iter_overlay_frames(
    source_intervals: SourceIntervals, frames: Iterator[Frame]
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield (image, time in seconds), with the LAEO links of `source_intervals.basis`."""
    for frame in frames:
        raw_scene = source_intervals.predictions.load_scene(frame.index)
        if raw_scene is None:
            yield frame.image, frame.time
            continue
        scene = source_intervals.corrections.correct_scene(raw_scene)
        verdicts = dict[tuple[int, ...], Answer]()
        for pair in (
            source_intervals.corrections.get_pairs(raw_scene)
            if source_intervals.basis != IntervalBasis.MODEL
            else ()
        ):
            intervals = source_intervals.intervals.get((pair.track_a, pair.track_b), [])
            candidates = intervals[
                : bisect_right(intervals, frame.index, key=lambda interval: interval.first_frame)
            ][-1:]
            if candidates and candidates[0].last_frame >= frame.index:
                verdicts[pair.track_a, pair.track_b] = candidates[0].answer
        links = {pair: answer for pair, answer in select_links(scene, verdicts).items() if answer}
        link_labels = None if source_intervals.basis == IntervalBasis.MODEL else links
        yield (
            render_overlay(frame, scene, source_intervals.identities.get_name, link_labels),
            frame.time,
        )


def write_plot(context: ExportContext, path: Path) -> int:
    from eyeline.evaluation.plots import plot_pairs, save_figure

    save_figure(plot_pairs(context.sources), path, format_caption(context.sources))
    return 1


def write_overlay_video(context: ExportContext, path: Path) -> int:
    """Return the number of frames written."""
    offscreen.ensure_application()
    (source_intervals,) = context.sources
    source, frame_count = context.project.sources.open_media(source_intervals.source_record.id), 0
    video_format = source.width, source.height, 1 / source.frame_duration_s
    with open_video_writer(
        path, *video_format, audio_source=source, comment=source_intervals.caption
    ) as write_frame:
        for image, time_s in _iter_overlay_frames(source_intervals, source.read_frames()):
            write_frame(image, time_s)
            frame_count += 1
            context.reporter.update(source.path.name, frame_count, len(source))
    return frame_count


def write_snapshot(context: ExportContext, path: Path) -> int:
    offscreen.ensure_application()
    (source_intervals,), time_s = context.sources, context.job.time_s
    source = context.project.sources.open_media(source_intervals.source_record.id)
    if time_s < source_intervals.frame_boundaries[-1]:
        frames = source.read_selected_frames([source.find_frame_at(time_s)])
        for image, _ in _iter_overlay_frames(source_intervals, frames):
            save_image(image, path, source_intervals.caption)
            return 1
    raise EyelineError(source.path, f"has no frame at {time_s:g} s")
