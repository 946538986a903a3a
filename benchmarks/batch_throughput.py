"""Throughput of `eyeline analyze` on many 720p videos with four heads, including start-up."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from benchmarks.head_count_scaling import FRAME_COUNT, write_head_grid_video
from benchmarks.peak_memory import repeat_video


def main(
    video_count: int = 16, repeat_count: int = 12, device: str = "auto", workers: int = 0
) -> None:
    with TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory, "videos")
        directory.mkdir()
        first_video = repeat_video(
            write_head_grid_video(4, Path(temp_directory, "crowd.mp4")),
            repeat_count,
            directory / "0.mp4",
        )
        for index in range(1, video_count):
            shutil.copy(first_video, directory / f"{index}.mp4")
        command = [sys.executable, "-m", "eyeline_app", "analyze", "videos", "--out", "results"]
        command += ["--device", device, *(["--workers", str(workers)] if workers else [])]
        start_time = time.perf_counter()
        subprocess.run(command, cwd=temp_directory, check=True)
        elapsed_s = time.perf_counter() - start_time
    print(
        f"{video_count * repeat_count * FRAME_COUNT / elapsed_s:.0f} frames/s, in {elapsed_s:.1f} s"
    )


if __name__ == "__main__":
    typer.run(main)
