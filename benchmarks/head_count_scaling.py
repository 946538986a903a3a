"""Analysis time per 720p frame for 1 to 20 heads."""

import tempfile
import time
from pathlib import Path

import numpy as np
import typer

import eyeline_resources
from benchmarks.analysis_speed import measure_analysis_ms
from eyeline.analysis.analyzer import Analyzer
from eyeline.analysis.streaming import StreamingAnalyzer
from eyeline.datasets.head_crops import JpegHeadDataset
from eyeline.media.discovery import open_source
from eyeline.media.transforms import resize_image
from eyeline.media.video_writer import open_video_writer
from eyeline.models.model_bundle import ModelBundle

FRAME_COUNT, CROP_SIZE_PX = 150, 170


def write_head_grid_video(head_count: int, path: Path) -> Path:
    heads = JpegHeadDataset.load(eyeline_resources.GENERAL)
    image = np.full((720, 1280, 3), 110, np.uint8)
    for cell_index, head_index in enumerate(np.flatnonzero(heads.gaze[:, 2] < 0)[:head_count]):
        top, left = 180 * (cell_index // 5), 220 * (cell_index % 5)
        image[top : top + CROP_SIZE_PX, left : left + CROP_SIZE_PX] = resize_image(
            heads.get_crop(head_index, 0), CROP_SIZE_PX, CROP_SIZE_PX
        )
    with open_video_writer(path, 1280, 720, 30) as write_frame:
        for frame_index in range(FRAME_COUNT):
            write_frame(np.roll(image, frame_index, axis=1), frame_index / 30)
    return path


def measure_streaming_ms(models: ModelBundle, video: Path) -> float:
    analyzer, frames = StreamingAnalyzer(models), list(open_source(video).read_frames())
    start_time = time.perf_counter()
    for frame in frames:
        analyzer(frame)
    return (time.perf_counter() - start_time) * 1000 / len(frames)


def main(device: str = "cpu") -> None:
    models = ModelBundle(device=device)
    analyzer = Analyzer(models)
    with tempfile.TemporaryDirectory() as temp_directory:
        for head_count in (1, 2, 4, 10, 20):
            video = write_head_grid_video(head_count, Path(temp_directory, "crowd.mp4"))
            batch_ms, mean_head_count = min(measure_analysis_ms(analyzer, video) for _ in range(2))
            streaming_ms = measure_streaming_ms(models, video)
            print(
                f"{mean_head_count:4.1f} heads: {batch_ms:5.1f} ms per frame,"
                f" {streaming_ms:5.1f} ms streaming"
            )


if __name__ == "__main__":
    typer.run(main)
