"""Review queue latency at AVA's scale. Requires a display, and a video of two people."""

import time
from itertools import combinations
from pathlib import Path

import typer

from benchmarks.peak_memory import repeat_video
from benchmarks.window_driver import launch_window, print_latencies, run_event_loop, wait_until
from eyeline.analysis.analyzer import AnalysisRequest, Analyzer
from eyeline.jobs.importing import ImportJob, ImportOptions
from eyeline.media.discovery import read_declared_length
from eyeline.models.head_prediction import TEMPORAL_RADIUS
from eyeline.models.model_bundle import ModelBundle
from eyeline.storage.keyframes import get_label_keyframe
from eyeline.storage.project import Project
from eyeline.structures.annotations import Answer
from eyeline.structures.review_queue import ItemState, QueueFilter, QueueOrder
from eyeline.structures.review_reasons import ReviewReason
from eyeline.utils.progress import WarningCollector
from eyeline_app.controllers.queue_controller import QueueController

VIDEO_DURATION_S = 222  # one keyframe per second, with three pairs each
BODY_BOXES = ("0.2,0.08,0.48,1", "0.52,0.08,0.8,1", "0.82,0.2,1,1")


def create_large_project(video: Path, directory: Path, pair_count: int) -> Path:
    """Import `pair_count` labels. Every video is a symbolic link to one looped copy of `video`."""
    long_video = repeat_video(
        video, int(VIDEO_DURATION_S / read_declared_length(video)[0]) + 2, directory / "video.mp4"
    )
    (directory / "videos").mkdir()
    video_names = [f"video{index:06}" for index in range(-(-pair_count // (3 * VIDEO_DURATION_S)))]
    for name in video_names:
        (directory / "videos" / f"{name}.mp4").symlink_to(long_video)
    keyframes = [
        f"{name},{902 + second:04}" for name in video_names for second in range(VIDEO_DURATION_S)
    ]
    labels = (f"{keyframe},{a},{b}" for keyframe in keyframes for a, b in combinations(range(3), 2))
    rows = [f"{index},{label},{int(index % 5 == 0)}" for index, label in enumerate(labels)]
    (directory / "labels.csv").write_text("\n".join(rows[:pair_count]))
    boxes = (
        f"{keyframe},{box},12,{person_id}"
        for keyframe in keyframes
        for person_id, box in enumerate(BODY_BOXES)
    )
    (directory / "boxes.csv").write_text("\n".join(boxes))
    start_time, path = time.perf_counter(), directory / "large.eyeline"
    options = ImportOptions(
        box_files=[directory / "boxes.csv"], video_directory=directory / "videos"
    )
    (summary,) = ImportJob("ava-laeo", path, [directory / "labels.csv"], options).run(
        WarningCollector()
    )
    print(f"{summary}; imported in {time.perf_counter() - start_time:.1f} s")
    with Project.open(path, "write") as project:  # random priorities interleave the videos
        project.query("UPDATE items SET suspicion = abs(random() % 1000) / 1000.0")
    return path


def measure_cold_analysis_ms(project: Project, label_ids: list[int]) -> list[float]:
    """Time a seek and a keyframe's analysis, with the video open and the models loaded."""
    analyzer, latencies_ms = Analyzer(ModelBundle()), []
    for label_id in label_ids:
        keyframe = get_label_keyframe(project, label_id)
        source = project.sources.open_media(keyframe.source_id)
        frame_index, start_time = keyframe.find_frame_index(source), time.perf_counter()
        assert frame_index is not None
        list(
            analyzer.analyze(
                source,
                "",
                AnalysisRequest(frame_index - TEMPORAL_RADIUS, frame_index + TEMPORAL_RADIUS + 1),
            )
        )
        latencies_ms.append((time.perf_counter() - start_time) * 1000)
    return latencies_ms


def measure_verdict_ms(
    queue_controller: QueueController, verdict_count: int, delay_s: float
) -> list[float]:
    """Time each verdict until the next item is painted, after waiting `delay_s` on each item."""
    latencies_ms = []
    for _ in range(verdict_count):
        wait_until(lambda: queue_controller.painted_positions)
        run_event_loop(delay_s)
        start_time = time.perf_counter()
        queue_controller.set_verdict(Answer.NO)
        wait_until(lambda: queue_controller.painted_positions)
        latencies_ms.append((time.perf_counter() - start_time) * 1000)
    return latencies_ms


def main(video: Path, pairs: int = 200_000, verdicts: int = 100, delay_s: float = 0.7) -> None:
    with launch_window() as (window, temp_directory, stall_monitor):
        path, session = create_large_project(video, temp_directory, pairs), window.session
        run_event_loop(0.1)
        for name in ("first opening", "reopening"):
            session.close_project()
            session.open([str(path)])
            latency_ms = wait_until(
                lambda: session.queue_controller and not session.queue_controller.loading
            )
            print(f"{name:28} {latency_ms:5.0f} ms")
        queue_controller, filter_latencies_ms = session.queue_controller, []
        assert queue_controller
        stall_monitor.print_longest_stall("opening")
        for queue_filter in (
            QueueFilter(video="video000000"),
            QueueFilter(reason=ReviewReason.TWO_PAIRS.value),
            QueueFilter(state=ItemState.ALL, order=QueueOrder.RANDOM),
            QueueFilter(order=QueueOrder.TIME),
            QueueFilter(),
        ):
            queue_controller.load_queue(queue_filter)
            filter_latencies_ms.append(wait_until(lambda: not queue_controller.loading))
        print_latencies("filter", filter_latencies_ms)
        stall_monitor.print_longest_stall("filtering")
        run_event_loop(2)
        print_latencies(
            f"verdict, {delay_s} s an item", measure_verdict_ms(queue_controller, verdicts, delay_s)
        )
        print_latencies(
            "verdict, without a pause", measure_verdict_ms(queue_controller, verdicts // 2, 0)
        )
        stall_monitor.print_longest_stall("annotating")
        label_ids = queue_controller.queue.item_ids[: verdicts // 2].tolist()
        session.close()
        with Project.open(path, "write") as project:
            print_latencies("cold seek and analysis", measure_cold_analysis_ms(project, label_ids))


if __name__ == "__main__":
    typer.run(main)
