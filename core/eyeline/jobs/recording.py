"""Records camera frames to a video in the project, on a background thread."""

import queue
import threading
from collections.abc import Callable
from datetime import datetime
from itertools import chain

from eyeline.errors import EyelineError
from eyeline.media.source import Frame
from eyeline.media.video_writer import open_recording_writer
from eyeline.storage.project import Project
from eyeline.utils.files import find_unused_path

MAX_QUEUED_FRAMES = 30  # further frames are dropped, which bounds memory on a slow disk


class VideoRecorder:
    def __init__(self, project: Project, on_error: Callable[[EyelineError], object]) -> None:
        stem = f"recording-{datetime.now():%Y-%m-%d-%H%M%S}"
        self.path = find_unused_path(project.directory, stem, ".mkv")
        self._project, self._on_error = project, on_error
        self._frames = queue.SimpleQueue[Frame | None]()
        self._thread = threading.Thread(target=self._run_encoder_loop, name="recording")
        self._thread.start()

    def add_frame(self, frame: Frame) -> None:
        if self._frames.qsize() < MAX_QUEUED_FRAMES:
            self._frames.put(frame)

    def close(self) -> None:
        self._frames.put(None)
        self._thread.join()

    def _run_encoder_loop(self) -> None:
        frames = iter(self._frames.get, None)
        if (first := next(frames, None)) is None:
            return
        height, width, _ = first.image.shape
        try:
            record, time = self._project.sources.begin_recording(self.path), -1.0
            with open_recording_writer(self.path, width, height) as write:
                for frame in chain([first], frames):
                    # Timestamps must increase in milliseconds, even for simultaneous frames.
                    time = max(frame.time - first.time, time + 0.002)
                    write(frame.image, time)
            self._project.sources.finish_recording(record)
        except EyelineError as error:
            self._on_error(error)
