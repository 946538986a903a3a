"""Wall time of the import, export and sharing commands on annotated videos of three lengths."""

import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from benchmarks.peak_memory import repeat_video
from eyeline.analysis.analyzer import Analyzer
from eyeline.media.discovery import open_source
from eyeline.models.model_bundle import ModelBundle
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.structures.scene import Scene

VERDICT_FRAMES = 40
COMMANDS = (
    "--help",
    "import csv verdicts.csv --project p.eyeline",
    "export csv i.csv --project p.eyeline",
    "export frames f.csv --project p.eyeline",
    "export summary s.csv --project p.eyeline",
    "export plot s.png --project p.eyeline",
    "export elan e.eaf --project p.eyeline",
    "export cvat c.xml --project p.eyeline",
    "export mot m.txt --project p.eyeline",
    "import cvat c.xml --project q.eyeline",
    "import mot m.txt --source v.mp4 --project r.eyeline",
    "share b.eyeline --reviewer B --project p.eyeline",
    "import elan e.eaf --project b.eyeline",
    "merge b.eyeline --project p.eyeline",
    "agreement --project p.eyeline",
    "restore newest --project p.eyeline",
)
OVERLAY_COMMAND = "export video o.mp4 --project p.eyeline"


def create_test_project(
    video: Path, repeat_count: int, scenes: list[Scene], analyzer: Analyzer, directory: Path
) -> None:
    """Write a project with `scenes` repeated `repeat_count` times, and a verdict table for it."""
    source = open_source(repeat_video(video, repeat_count, directory / "v.mp4"))
    with Project.open(directory / "p.eyeline", "create") as project:
        predictions = PredictionStore(project, project.sources.add_source(source.path).id)
        predictions.reset_analysis(analyzer.method, source)
        indexed_times = enumerate(source.times.tolist())
        predictions.add_scenes(
            [
                replace(scenes[frame_index % len(scenes)], frame=frame_index, time_s=time_s)
                for frame_index, time_s in indexed_times
            ]
        )
    boxes = ",".join(str(corner) for head in scenes[0].heads[:2] for corner in head.box)
    rows = ["name_a,name_b,first_frame,last_frame,verdict,box_frame"]
    rows[0] += "".join(f",{head}_{corner}" for head in "ab" for corner in ("x1", "y1", "x2", "y2"))
    for index, first_frame in enumerate(range(0, len(source) - VERDICT_FRAMES, VERDICT_FRAMES)):
        rows.append(f"A,B,{first_frame},{first_frame + VERDICT_FRAMES - 1},{index % 2},0,{boxes}")
    (directory / "verdicts.csv").write_text("\n".join(rows))


def time_command(command: str, directory: Path) -> float:
    start_time, program = time.perf_counter(), (sys.executable, "-m", "eyeline_app")
    subprocess.run(
        [*program, *command.split()], cwd=directory, check=True, stdout=subprocess.DEVNULL
    )
    return time.perf_counter() - start_time


def main(video: Path, repeats: int = 36) -> None:
    analyzer = Analyzer(ModelBundle())
    scenes = [scene for _, scene in analyzer.analyze(open_source(video), "")]
    with TemporaryDirectory() as temp_directory:
        directories = {
            repeat_count: Path(temp_directory, str(repeat_count))
            for repeat_count in (1, repeats, 10 * repeats)
        }
        for repeat_count, directory in directories.items():
            directory.mkdir()
            create_test_project(video, repeat_count, scenes, analyzer, directory)
        print(f"Seconds for {', '.join(map(str, directories))} repeats")
        for command in COMMANDS:
            times = " ".join(
                f"{time_command(command, directory):5.1f}" for directory in directories.values()
            )
            print(times, command, flush=True)
        print(f"{time_command(OVERLAY_COMMAND, directories[1]):5.1f}", OVERLAY_COMMAND)


if __name__ == "__main__":
    typer.run(main)
