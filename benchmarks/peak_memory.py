"""Peak memory and wall time of `eyeline analyze` on a video repeated to two lengths."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import typer

from eyeline.media.decoding import demux_packets, open_video_stream


def repeat_video(video: Path, repeat_count: int, output_path: Path) -> Path:
    with av.open(str(output_path), "w") as container:
        with open_video_stream(video) as stream:
            output_stream = container.add_stream_from_template(stream)
            duration = sum(packet.duration or 0 for packet in demux_packets(stream))
        for repeat_index in range(repeat_count):
            with open_video_stream(video) as stream:
                for packet in demux_packets(stream):
                    packet.pts = (packet.pts or 0) + repeat_index * duration
                    packet.dts = (packet.dts or 0) + repeat_index * duration
                    packet.stream = output_stream
                    container.mux(packet)
    return output_path


def main(video: Path, repeats: int = 36) -> None:
    with tempfile.TemporaryDirectory() as temp_directory:
        for repeat_count in (repeats, 10 * repeats):
            long_video = repeat_video(
                video, repeat_count, Path(temp_directory) / f"{repeat_count}.mp4"
            )
            command = [
                sys.executable,
                "-m",
                "eyeline_app",
                "analyze",
                str(long_video),
                "--out",
                temp_directory,
            ]
            command += ["--project", str(long_video.with_suffix(".eyeline")), "--device", "cpu"]
            start_time = time.perf_counter()
            _, _, usage = os.wait4(subprocess.Popen(command).pid, 0)
            peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
            elapsed_s = time.perf_counter() - start_time
            print(f"{repeat_count:3}x: {peak_mb:.0f} MB peak, {elapsed_s:.1f} s")


if __name__ == "__main__":
    typer.run(main)
