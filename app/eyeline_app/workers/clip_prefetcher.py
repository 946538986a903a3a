"""Decodes the preview clips of upcoming queue items on a background thread."""

import threading

from PySide6.QtCore import QObject, Signal

from eyeline.review.items import load_item
from eyeline.storage.keyframes import get_label_keyframe
from eyeline.storage.project import Project
from eyeline_app.state.preview_clip import PreviewClip, read_preview_clip
from eyeline_app.utils.task_queue import format_error

CACHE_SIZE = 30  # items
SPAN_CACHE_SIZE = 4
JOIN_TIMEOUT_S = 0.02


class ClipPrefetcher(QObject):
    clip_loaded = Signal(object)  # item id

    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project = project
        self.clips: dict[int, PreviewClip | str] = {}  # a clip or an error message, by item id
        # The pairs of one keyframe share a clip.
        self._clips_by_span: dict[tuple[int, ...], PreviewClip] = {}
        self._requested_ids: list[int] = []
        self._request_event, self._closing = threading.Event(), False
        self._thread = threading.Thread(target=self._run_prefetch_loop, name="clips", daemon=True)
        self._thread.start()

    def request_items(self, item_ids: list[int]) -> None:
        self._requested_ids = item_ids
        self._request_event.set()

    def close(self) -> None:
        self._closing = True
        self._request_event.set()
        self._thread.join(JOIN_TIMEOUT_S)  # a slow seek finishes in the background

    def _run_prefetch_loop(self) -> None:
        while not self._closing:
            self._request_event.clear()
            requested_ids = self._requested_ids
            item_id = next(
                (item_id for item_id in requested_ids if item_id not in self.clips), None
            )
            if item_id is None:
                self._request_event.wait()
                continue
            try:
                self.clips[item_id] = self._load_clip(item_id)
            except Exception as error:  # fails only this item
                self.clips[item_id] = format_error(error)
            if not self._closing:
                self.clip_loaded.emit(item_id)
            for evicted_id in [
                cached_id for cached_id in self.clips if cached_id not in requested_ids
            ][: max(len(self.clips) - CACHE_SIZE, 0)]:
                del self.clips[evicted_id]
            self._clips_by_span = dict(list(self._clips_by_span.items())[-SPAN_CACHE_SIZE:])

    def _load_clip(self, item_id: int) -> PreviewClip | str:
        item = load_item(self._project, item_id)
        if item is None:
            return "This item no longer exists. F5 refreshes the queue."
        if item.source_id is None:
            return "The video or the boxes of this label are missing. Import them to review it."
        source = self._project.sources.open_media(item.source_id)
        if item.segment:
            span = item.frame_index or 0, item.segment.first_frame, item.segment.last_frame
        else:
            frame_index = get_label_keyframe(self._project, item_id).find_frame_index(source)
            if frame_index is None:
                return f"{source.path}: the video ends before this keyframe"
            span = frame_index, frame_index, frame_index
        if (key := (item.source_id, *span)) not in self._clips_by_span:
            self._clips_by_span[key] = read_preview_clip(source, *span)
        return self._clips_by_span[key]
