"""Reader and writer of MOTChallenge tracks. Frame numbers, ids and pixels are 1-based."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from eyeline.formats.csv_reader import (
    parse_entries,
    parse_float,
    parse_int,
    read_table_rows,
)
from eyeline.formats.csv_writer import write_csv
from eyeline.formats.track_boxes import check_box, compute_box_scale
from eyeline.geometry.camera import Camera
from eyeline.media.frame_sequence import read_sequence_info
from eyeline.structures.exported import SourceTracks
from eyeline.structures.imported import HeadTrack, MediaReference
from eyeline.utils.files import write_atomically

GROUND_TRUTH_PATH = Path("gt", "gt.txt")
SEQUENCE_INFO_NAME = "seqinfo.ini"
FINGERPRINT_KEY = "eyelineFingerprint"


class MotSequence:
    def __init__(self, path: Path) -> None:
        """`path` is a sequence directory or a track file."""
        self.path = path / GROUND_TRUTH_PATH if path.is_dir() else path
        self.media, self.base_directories = MediaReference((self.path.stem,)), [self.path.parent]
        self._image_size = "", ""
        if self.path.parent.name in ("gt", "det"):
            sequence_directory = self.path.absolute().parents[1]
            frame_directory = sequence_directory / (
                read_sequence_info(sequence_directory, "imDir") or "img1"
            )
            name = (
                str(frame_directory)
                if frame_directory.is_dir()
                else read_sequence_info(sequence_directory, "name")
            )
            fingerprint = read_sequence_info(sequence_directory, FINGERPRINT_KEY)
            self.media = MediaReference((name or sequence_directory.name,), fingerprint)
            self.base_directories = [sequence_directory, sequence_directory.parent]
            self._image_size = (
                read_sequence_info(sequence_directory, "imWidth"),
                read_sequence_info(sequence_directory, "imHeight"),
            )

    def read_tracks(self, camera: Camera, frame_count: int) -> tuple[list[HeadTrack], list[str]]:
        """Return the tracks, scaled from the size in seqinfo.ini, and the invalid rows."""
        parsed_keys, scale = set(), compute_box_scale(camera, *self._image_size)

        def parse_row(fields: list[str]) -> list[tuple[int | None, list[float]]]:
            if not 6 <= len(fields) <= 10:
                raise ValueError(
                    f"{len(fields)} fields; MOT has a frame, an id, a box and up to 4 more"
                )
            frame_index = parse_int(fields[0], "frame") - 1
            track_id = None if parse_float(fields[1], "id") == -1 else parse_int(fields[1], "id")
            left, top, width, height, flag = (
                parse_float(text, "value") for text in [*fields, "1"][2:7]
            )
            box = [left - 1, top - 1, left - 1 + width, top - 1 + height]
            check_box(frame_index, box, frame_count, 1)
            if track_id is not None and (track_id, frame_index) in parsed_keys:
                raise ValueError(f"id {track_id} is in frame {frame_index + 1} twice")
            parsed_keys.add((track_id, frame_index))
            return [(track_id, [frame_index, *scale * box])] * (flag != 0)  # 0 means "ignore"

        parsed = parse_entries(self.path, read_table_rows(self.path), parse_row)
        rows_by_id = defaultdict(list)
        for track_id, row in parsed.rows:
            rows_by_id[track_id].append(row)
        tracks = [
            HeadTrack(track_id, "", np.array(sorted(rows))) for track_id, rows in rows_by_id.items()
        ]
        return tracks, parsed.errors


def list_mot_files(path: Path) -> list[Path]:
    """Return the files that `write_mot` creates for `path`."""
    return [path] if path.suffix else [path / GROUND_TRUTH_PATH, path / SEQUENCE_INFO_NAME]


def write_mot(source_tracks: SourceTracks, path: Path) -> int:
    """Return the track count. A `path` without a suffix becomes a sequence directory."""
    rows = (
        (int(frame_index) + 1, track.id, *np.round([x1 + 1, y1 + 1, x2 - x1, y2 - y1], 2), 1, 1, 1)
        for track in source_tracks.tracks
        for frame_index, x1, y1, x2, y2 in track.rows.tolist()
    )
    write_csv(list_mot_files(path)[0], (), sorted(rows))
    if not path.suffix:
        _write_sequence_info(source_tracks, path / SEQUENCE_INFO_NAME)
    return len(source_tracks.tracks)


def _write_sequence_info(source_tracks: SourceTracks, path: Path) -> None:
    source = source_tracks.source
    values = {
        "name": source.path.stem,
        "frameRate": f"{source_tracks.frame_rate:.5g}",
        "seqLength": str(source_tracks.frame_count),
        "imWidth": str(source_tracks.camera.width),
        "imHeight": str(source_tracks.camera.height),
        "eyeline": source.caption.replace("%", "%%"),
        FINGERPRINT_KEY: source.fingerprint,
    }
    lines = (f"{key}={' '.join(value.split())}\n" for key, value in values.items())
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("".join(["[Sequence]\n", *lines]), encoding="utf-8")
