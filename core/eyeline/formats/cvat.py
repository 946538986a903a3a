"""Reader and writer of head tracks in the "CVAT for video" XML format."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from eyeline.errors import EyelineError
from eyeline.formats.csv_reader import ParseResult, parse_entries, parse_float, parse_int
from eyeline.formats.track_boxes import check_box, compute_box_scale
from eyeline.formats.xml_io import add_element, read_xml, write_xml
from eyeline.geometry.camera import Camera
from eyeline.structures.exported import SourceTracks
from eyeline.structures.imported import HeadTrack, MediaReference

CORNER_ATTRIBUTES = ("xtl", "ytl", "xbr", "ybr")
MAX_BOX_COUNT = 5_000_000  # including interpolated boxes
FINGERPRINT_TAG = "eyeline_fingerprint"
_HEAD_LABEL_PATTERN = re.compile("head|face", re.IGNORECASE)


class CvatDocument:
    """A task, job or project export. `tasks` has one entry for each video with tracks."""

    def __init__(self, path: Path) -> None:
        root = read_xml(path, "annotations", "annotations.xml")
        tracks = [track for track in root.iterfind("track") if track.find("box") is not None]
        tracks = [
            track for track in tracks if _HEAD_LABEL_PATTERN.search(track.get("label", ""))
        ] or tracks
        if not tracks:
            raise EyelineError(path, "has no tracks of boxes; export it as CVAT for video")
        try:
            self.tasks = list(_read_tasks(path, root, tracks))
        except ValueError as error:
            raise EyelineError(path, str(error)) from error


def _read_tasks(path: Path, root: Element, tracks: list[Element]) -> Iterator[CvatTask]:
    tasks, tracks_by_task = root.findall("meta/project/tasks/task"), defaultdict(list)
    for track in tracks:
        tracks_by_task[track.get("task_id", "").strip()].append(track)
    if len(tasks) <= 1 and len(tracks_by_task) == 1:
        yield CvatTask(path, (tasks or root.findall("meta") or [Element("meta")])[0], tracks)
        return
    # A project numbers the frames of each subset's tasks consecutively, in their listed order.
    frame_offsets = Counter[str]()
    for task in tasks:
        subset = task.findtext("subset", "").strip()
        if task_tracks := tracks_by_task.pop(task.findtext("id", "").strip(), None):
            yield CvatTask(path, task, task_tracks, frame_offsets[subset])
        step = re.search(r"step\s*=\s*([0-9]{1,9})", task.findtext("frame_filter", ""))
        start_frame = parse_int(task.findtext("start_frame", "0").strip(), "task's start_frame")
        size = parse_int(task.findtext("size", "").strip(), "task's size")
        frame_offsets[subset] += start_frame + size * (int(step[1]) if step else 1)
    if tracks_by_task:
        raise ValueError(
            f"a track has task_id {min(tracks_by_task)[:20]!r}, which is not in <meta>"
        )


@dataclass(frozen=True)
class CvatTask:
    path: Path
    metadata: Element  # a project's <task>, or else <meta>
    track_elements: list[Element]
    frame_offset: int = 0  # the file's number for the video's first frame

    @property
    def media(self) -> MediaReference:
        """The name of the uploaded file, or else the name of the task."""
        tags = "source", "*/source", "name", "task/name", "job/name"
        names = filter(None, (self.metadata.findtext(tag, "").strip() for tag in tags))
        fingerprint = self.metadata.findtext(FINGERPRINT_TAG, "").strip()
        return MediaReference(tuple(islice(names, 1)), fingerprint)

    def read_tracks(self, camera: Camera, frame_count: int) -> tuple[list[HeadTrack], list[str]]:
        """Return the tracks in the video's frame indices and pixels, and the invalid boxes."""
        tracks = self.track_elements
        size = (self.metadata.findtext(f".//original_size/{n}", "") for n in ("width", "height"))
        scale = np.r_[1, 1, compute_box_scale(camera, *size)]

        def parse_box(entry: tuple[int, Element]) -> list[tuple[int, list[float]]]:
            index, box = entry
            frame_index = parse_int(box.get("frame", ""), "frame")
            outside = box.get("outside") == "1"
            frame_index -= self.frame_offset
            corners = [parse_float(box.get(name, ""), "corner") for name in CORNER_ATTRIBUTES]
            if not outside:
                check_box(frame_index, corners, frame_count, self.frame_offset)
            return [(index, [min(max(frame_index, -1), frame_count), outside, *corners])]

        entries = (
            (f"track {track.get('id', '')[:20]}, frame {box.get('frame', '')[:20]}", (index, box))
            for index, track in enumerate(tracks)
            for box in track.iterfind("box")
        )
        parsed: ParseResult = parse_entries(self.path, entries, parse_box)
        keyframes: dict[int, list[list[float]]] = {}
        for index, row in parsed.rows:
            keyframes.setdefault(index, []).append(row)
        head_tracks, box_count = [], 0
        for index, rows in keyframes.items():
            interpolated = _interpolate_boxes(np.array(sorted(rows)) * scale)
            if (box_count := box_count + len(interpolated)) > MAX_BOX_COUNT:
                raise EyelineError(self.path, f"over the limit of {MAX_BOX_COUNT:,} boxes")
            name, id_text = _read_name(tracks[index]), tracks[index].get("id", "")
            track_id = int(id_text) + 1 if re.fullmatch("[0-9]{1,7}", id_text) else index + 1
            head_tracks += [HeadTrack(track_id, name, interpolated)] * bool(len(interpolated))
        return head_tracks, parsed.errors


def _read_name(track: Element) -> str:
    """Return the first non-empty value of the attribute `name`, in any letter case."""
    attributes = (a for a in track.iter("attribute") if a.get("name", "").casefold() == "name")
    return next(filter(None, ((attribute.text or "").strip() for attribute in attributes)), "")


def _interpolate_boxes(keyframes: np.ndarray) -> np.ndarray:
    """Expand (k, 6) rows of frame, `outside` flag and box to (n, 5) rows of frame and box."""
    frames = np.arange(keyframes[0, 0], keyframes[-1, 0] + 1)
    frames = frames[keyframes[np.searchsorted(keyframes[:, 0], frames, "right") - 1, 1] == 0]
    return np.c_[
        frames, *(np.interp(frames, keyframes[:, 0], corner) for corner in keyframes.T[2:])
    ]


def write_cvat(source_tracks: SourceTracks, path: Path) -> int:
    """Return the number of tracks written."""
    root, source = Element("annotations"), source_tracks.source
    tracks, frame_count = source_tracks.tracks, source_tracks.frame_count
    add_element(root, "version", "1.1")
    meta, camera = add_element(root, "meta"), source_tracks.camera
    task = add_element(meta, "task")
    task_fields = {
        "name": source.path.stem,
        "size": frame_count,
        "mode": "interpolation",
    }
    for tag, value in (task_fields | {"start_frame": 0, "stop_frame": frame_count - 1}).items():
        add_element(task, tag, value)
    label = add_element(add_element(task, "labels"), "label")
    add_element(label, "name", "head")
    attribute = add_element(add_element(label, "attributes"), "attribute")
    size = add_element(task, "original_size")
    for tag, value in {"name": "name", "mutable": False, "input_type": "text"}.items():
        add_element(attribute, tag, value)
    add_element(size, "width", camera.width)
    add_element(size, "height", camera.height)
    add_element(meta, "source", source.path.name)
    add_element(meta, "eyeline", source.caption)
    add_element(meta, FINGERPRINT_TAG, source.fingerprint)
    for track in tracks:
        element = add_element(root, "track", id=(track.id or 1) - 1, label="head", source="auto")
        for frame_index, outside, box in _iter_track_shapes(track.rows, frame_count):
            corners = {
                name: f"{value:.2f}" for name, value in zip(CORNER_ATTRIBUTES, box, strict=True)
            }
            state = {"outside": outside, "occluded": 0, "keyframe": 1}
            shape = add_element(element, "box", frame=frame_index, **state, **corners, z_order=0)
            add_element(shape, "attribute", track.name, name="name")
    write_xml(root, path)
    return len(tracks)


def _iter_track_shapes(
    rows: np.ndarray, frame_count: int
) -> Iterator[tuple[int, int, list[float]]]:
    """Yield (frame, outside, box). CVAT extends a box until a shape has `outside` set."""
    for (frame_index, *box), next_frame in zip(
        rows.tolist(), np.r_[rows[1:, 0], frame_count], strict=True
    ):
        yield int(frame_index), 0, box
        if next_frame > frame_index + 1:
            yield int(frame_index) + 1, 1, box
