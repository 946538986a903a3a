import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest

from eyeline.utils.output_guard import MANIFEST_NAME
from support.cli import read_csv_rows, run_cli

TABLE_NAMES = ("heads.csv", "pairs.csv")


@pytest.fixture(scope="module")
def batch_directory(tmp_path_factory, shared_conversation_video):
    """Three videos and a corrupt one, with their tables from a local run."""
    directory = tmp_path_factory.mktemp("batch")
    (directory / "videos").mkdir()
    for name in "acd":
        shutil.copy(shared_conversation_video, directory / f"videos/{name}.mp4")
    (directory / "videos/b.mp4").write_text("not a video")
    result = run_cli("analyze", "videos", "--out", "local", "--workers", 2, cwd=directory)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1) and "b.mp4" in result.stderr
    assert {row["source"][-5] for row in read_csv_rows(directory / "local/heads.csv")} == set("acd")
    return directory


def start_module_process(stack, directory, *arguments):
    command = [sys.executable, "-m", *arguments]
    process = subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE, text=True)
    stack.enter_context(process), stack.callback(process.kill)
    return process


def wait_for_file(directory, pattern):
    for _ in range(6000):
        if paths := list(directory.glob(pattern)):
            return paths[0]
        time.sleep(0.01)
    raise TimeoutError(pattern)


def kill_writer(file):
    workers = psutil.Process().children(recursive=True)
    (writer,) = (
        w for w in workers if str(file) in [open_file.path for open_file in w.open_files()]
    )
    writer.kill()


def matches_local_output(directory, output_name):
    return all(
        (directory / output_name / t).read_text() == (directory / "local" / t).read_text()
        for t in TABLE_NAMES
    )


def test_batch_run_recovers_from_worker_and_coordinator_kill(batch_directory, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")  # which must not change the rows
    arguments = ("analyze", "videos", "--out", "killed", "--workers", "1")
    output_directory = batch_directory / "killed"
    with ExitStack() as stack:
        coordinator = start_module_process(stack, batch_directory, "eyeline_app", *arguments)
        kill_writer(wait_for_file(output_directory, ".unfinished/.*.part"))
        wait_for_file(output_directory, ".unfinished/*.jsonl")
        assert "another run is using it" in run_cli(*arguments, cwd=batch_directory).stderr
        coordinator.kill()
    assert [path.name for path in output_directory.iterdir()] == [".unfinished"]
    assert re.search("Resuming: [12] of 4", run_cli(*arguments, cwd=batch_directory).stderr)
    assert matches_local_output(batch_directory, "killed") and {
        path.name for path in output_directory.iterdir()
    } == {
        *TABLE_NAMES,
        MANIFEST_NAME,
    }


def test_cluster_output_matches_local_after_worker_kill(batch_directory, tmp_path):
    loopback = "--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", tmp_path / "scheduler"
    with ExitStack() as stack:
        port_options = "--port", "0", "--dashboard-address", "127.0.0.1:0"
        scheduler = start_module_process(
            stack, tmp_path, "dask", "scheduler", *loopback, *port_options
        )
        address = next(
            m[1] for s in scheduler.stderr if (m := re.search(r"Scheduler at: +(\S+)", s))
        )
        for _ in range(2):
            start_module_process(
                stack, tmp_path, "dask", "worker", *loopback, "--nthreads", "1", "--no-nanny"
            )
        options = "--out", "cluster", "--scheduler", address, "--project", "cluster.eyeline"
        coordinator = start_module_process(
            stack, batch_directory, "eyeline_app", "analyze", "videos", *options
        )
        kill_writer(wait_for_file(batch_directory / "cluster", ".unfinished/.*.part"))
        errors = coordinator.communicate(timeout=120)[1].splitlines()
    assert ["b.mp4: not a video" in line for line in errors] == [True]
    assert matches_local_output(batch_directory, "cluster")
    assert (
        "Wrote 6 interval(s)"
        in run_cli(
            "export", "csv", "i.csv", "--project", "cluster.eyeline", cwd=batch_directory
        ).stdout
    )
