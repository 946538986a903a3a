"""The stored predictions of one source."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any, Protocol

import numpy as np

from eyeline.geometry import boxes
from eyeline.geometry.camera import Camera
from eyeline.storage.imported_poses import apply_imported_poses, load_imported_poses
from eyeline.storage.project import Project
from eyeline.structures.annotations import ALL_FRAMES
from eyeline.structures.head_rows import HEAD_COLUMNS, head_from_row, head_to_row
from eyeline.structures.scene import AnalysisMethod, Pair, Scene

PAGE_SIZE = 500  # frames per query, so that other threads can use the connection


@dataclass(frozen=True)
class BoxMatches:
    """The stored heads at n reference boxes. Each field has shape (n,)."""

    frames: np.ndarray
    track_ids: np.ndarray  # valid where `is_matched`
    is_matched: np.ndarray
    is_analyzed: np.ndarray


class SourceDimensions(Protocol):
    """The camera and the frame count of a source."""

    @property
    def camera(self) -> Camera: ...

    def __len__(self) -> int: ...


def mark_stale(project: Project, source_id: int, first_frame: int, last_frame: int) -> None:
    """Schedule a refresh of the queue items in the inclusive frame range."""
    project.query("INSERT INTO stale VALUES (?,?,?)", source_id, first_frame, last_frame)


class PredictionStore:
    def __init__(self, project: Project, source_id: int) -> None:
        self.project, self.source_id = project, source_id

    def _query_source(self, statement: str, *parameters: Any) -> list[Any]:
        return self.project.query(statement, self.source_id, *parameters)

    def get_method(self) -> AnalysisMethod | None:
        rows = self._query_source("SELECT model, settings FROM analyses WHERE source = ?")
        return AnalysisMethod(*rows[0]) if rows else None

    def get_generation(self) -> int:
        return int(
            self.project.query_scalar("SELECT epoch FROM analyses WHERE source = ?", self.source_id)
            or 0
        )

    def reset_analysis(self, method: AnalysisMethod, source: SourceDimensions) -> None:
        """Delete the stored results, and start an analysis of `source` with `method`."""
        with self.project.transaction():
            self.invalidate_frames(*ALL_FRAMES)
            parameters = (*method, *astuple(source.camera), self.get_generation())
            self._query_source("REPLACE INTO analyses VALUES (?,?,?,?,?,?,?,0)", *parameters)
            self.project.query(
                "UPDATE sources SET length = ? WHERE id = ?", len(source), self.source_id
            )

    def invalidate_frames(self, first_frame: int, last_frame: int) -> None:
        """Delete the results in the inclusive range, and increment the analysis generation."""
        clause, span = "WHERE source = ? AND frame BETWEEN ? AND ?", (first_frame, last_frame)
        with self.project.transaction():
            for table in ("pairs", "heads", "frames"):
                self._query_source(f"DELETE FROM {table} {clause}", *span)
            self._query_source(
                f"UPDATE keyframes SET frame = NULL {clause}", first_frame or -1, last_frame
            )
            self._query_source(f"UPDATE items SET frame = NULL {clause} AND id > 0", *span)
            count_query = "SELECT count(*) FROM frames WHERE frames.source = analyses.source"
            self._query_source(
                f"UPDATE analyses SET epoch = epoch + 1, done = ({count_query}) WHERE source = ?"
            )
            mark_stale(self.project, self.source_id, *span)

    def add_scenes(self, scenes: Sequence[Scene]) -> None:
        if not scenes:
            return
        source_id = self.source_id
        with self.project.transaction() as connection:
            connection.executemany(
                "INSERT INTO frames VALUES (?,?,?,?)",
                [(source_id, scene.frame, scene.time_s, scene.cut) for scene in scenes],
            )
            connection.executemany(
                f"INSERT INTO heads VALUES (?,?{',?' * len(HEAD_COLUMNS)})",
                [(source_id, s.frame, *head_to_row(head)) for s in scenes for head in s.heads],
            )
            connection.executemany(
                "INSERT INTO pairs VALUES (?,?,?,?,?)",
                [
                    (source_id, s.frame, p.track_a, p.track_b, p.laeo)
                    for s in scenes
                    for p in s.pairs
                ],
            )
            connection.execute(
                "UPDATE analyses SET done = done + ? WHERE source = ?", (len(scenes), source_id)
            )
            mark_stale(self.project, source_id, scenes[0].frame, scenes[-1].frame)

    def mark_complete(self) -> None:
        """Mark the source as fully analyzed, including frames that cannot be decoded."""
        length_query = "SELECT length FROM sources WHERE id = analyses.source"
        self._query_source(f"UPDATE analyses SET done = ({length_query}) WHERE source = ?")

    def merge_tracks(self, old_id: int, new_id: int) -> bool:
        """Relabel `old_id` as `new_id`. Return False if it is absent or they share a frame."""
        frames = self.load_track_frames(old_id)
        if not len(frames) or np.isin(frames, self.load_track_frames(new_id)).any():
            return False
        parameters = {"source": self.source_id, "old": old_id, "new": new_id}
        parameters |= {"first": int(frames[0]), "last": int(frames[-1])}
        clause = "source = :source AND frame BETWEEN :first AND :last"
        partner = "track_a + track_b - :old"
        with self.project.transaction() as connection:
            for column in ("track", "looks_at"):
                connection.execute(
                    f"UPDATE heads SET {column} = :new WHERE {clause} AND {column} = :old",
                    parameters,
                )
            connection.execute(
                f"UPDATE pairs SET track_a = min({partner}, :new), track_b = max({partner}, :new)"
                f" WHERE {clause} AND :old IN (track_a, track_b)",
                parameters,
            )
        return True

    def load_scene(self, frame_index: int) -> Scene | None:
        with self.project.transaction():
            frame_rows = self._query_source(
                "SELECT path, time_s, cut, width, height, focal FROM frames"
                " JOIN analyses USING (source) JOIN sources ON id = source"
                " WHERE source = ? AND frame = ?",
                frame_index,
            )
            head_rows = self._query_source(
                "SELECT * FROM heads WHERE source = ? AND frame = ?", frame_index
            )
            pair_rows = self._query_source(
                "SELECT * FROM pairs WHERE source = ? AND frame = ?", frame_index
            )
        if not frame_rows:
            return None
        source_name, time_s, is_shot_boundary, *camera_fields = frame_rows[0]
        scene = Scene(
            source=source_name,
            frame=frame_index,
            time_s=time_s,
            camera=Camera(*camera_fields),
            cut=bool(is_shot_boundary),
            heads=tuple(head_from_row(row[2:]) for row in head_rows),
            pairs=tuple(Pair(*row[2:]) for row in pair_rows),
        )
        return apply_imported_poses(
            scene, load_imported_poses(self.project, self.source_id, frame_index, frame_index)
        )

    def _load_array(self, columns: str, table: str) -> np.ndarray:
        shape = (-1, len(columns.split(",")))
        last_frame_query = "SELECT max(frame) FROM frames WHERE source = ?"
        statement = f"SELECT {columns} FROM {table} WHERE source = ? AND frame BETWEEN ? AND ?"
        page_starts = range(
            0, (self.project.query_scalar(last_frame_query, self.source_id) or 0) + 1, PAGE_SIZE
        )
        return np.vstack(
            [
                np.reshape(self._query_source(statement, f, f + PAGE_SIZE - 1), shape)
                for f in page_starts
            ]
        )

    def load_analyzed_mask(self, frame_count: int) -> np.ndarray:
        """Return a (frame_count,) boolean mask of the analyzed frames."""
        is_complete = self._query_source(
            "SELECT 1 FROM analyses WHERE source = ? AND done >= ?", frame_count
        )
        mask = np.full(frame_count, bool(is_complete))
        if not is_complete:
            mask[self.list_frames()] = True
        return mask

    def list_frames(self) -> np.ndarray:
        """Return the indexes of the frames that have stored results."""
        return self._load_array("frame", "frames")[:, 0].astype(int)

    def load_pair_rows(self) -> np.ndarray:
        """Return (n, 5) rows of track_a, track_b, frame, time in seconds and LAEO probability."""
        return self._load_array(
            "track_a, track_b, frame, time_s, laeo", "pairs JOIN frames USING (source, frame)"
        )

    def load_box_rows(self) -> np.ndarray:
        """Return (n, 6) rows of frame, track and box in pixels."""
        return self._load_array("frame, track, x1, y1, x2, y2", "heads")

    def list_shot_boundaries(self, first_frame: int, last_frame: int) -> list[int]:
        """Return the frames in the inclusive range that start a shot."""
        statement = "SELECT frame FROM frames WHERE source = ? AND frame BETWEEN ? AND ? AND cut"
        return [
            frame_index for (frame_index,) in self._query_source(statement, first_frame, last_frame)
        ]

    def list_track_ranges(self) -> list[tuple[int, int, int]]:
        """Return each track id with its first and last frame."""
        return self._query_source(
            "SELECT track, min(frame), max(frame) FROM heads WHERE source = ? GROUP BY track"
        )

    def load_track_frames(
        self, track_id: int, first_frame: int = 0, last_frame: int = ALL_FRAMES[1]
    ) -> np.ndarray:
        rows = self._query_source(
            "SELECT json_group_array(frame) FROM heads INDEXED BY heads_by_track"
            " WHERE source = ? AND track = ? AND frame BETWEEN ? AND ?",
            *(track_id, first_frame, last_frame),
        )
        return np.sort(np.array(json.loads(rows[0][0]), int))

    def load_heads_at(self, frames: np.ndarray) -> np.ndarray:
        """As `load_box_rows`, sorted, for `frames`. A frame without heads has one empty box."""
        unique_frames, rows = np.unique(frames), []
        for start in range(0, len(unique_frames), PAGE_SIZE):
            rows += self._query_source(
                "SELECT frame, track, x1, y1, x2, y2"
                " FROM frames LEFT JOIN heads USING (source, frame)"
                " WHERE source = ? AND frame IN (SELECT value FROM json_each(?)) ORDER BY frame",
                json.dumps(unique_frames[start : start + PAGE_SIZE].tolist()),
            )
        return np.nan_to_num(np.array(rows, float).reshape(-1, 6))

    def match_boxes(self, reference_boxes: Sequence[Sequence[Any]]) -> BoxMatches:
        """Find the stored head at each (frame index, box) of `reference_boxes`."""
        frames = np.array([frame_index for frame_index, _ in reference_boxes], int)
        rows = self.load_heads_at(frames)
        if not len(rows):
            return BoxMatches(frames, np.zeros_like(frames), *np.zeros((2, len(frames)), bool))
        row_starts, row_stops = np.searchsorted(rows[:, 0], [frames, frames + 1])
        row_indices = row_starts[:, None] + np.arange((row_stops - row_starts).max())
        heads = rows[row_indices.clip(max=len(rows) - 1)]
        overlap = boxes.compute_iou(np.array([box for _, box in reference_boxes]), heads[..., 2:])
        overlap *= row_indices < row_stops[:, None]
        best_track_ids = heads[np.arange(len(frames)), overlap.argmax(axis=1), 1].astype(int)
        is_matched = overlap.max(axis=1) > boxes.SAME_HEAD_IOU
        return BoxMatches(frames, best_track_ids * is_matched, is_matched, row_stops > row_starts)

    def load_camera(self) -> Camera | None:
        """Return the camera of the stored analysis, if there is one."""
        rows = self._query_source("SELECT width, height, focal FROM analyses WHERE source = ?")
        return Camera(*rows[0]) if rows else None

    def load_looks(self, start: int, stop: int) -> np.ndarray:
        """Return (n, 3) rows of frame, track and the track looked at, for `start` to `stop`."""
        rows = self._query_source(
            "SELECT frame, track, looks_at FROM heads"
            " WHERE source = ? AND frame >= ? AND frame < ? AND typeof(looks_at) = 'integer'",
            *(start, stop),
        )
        return np.array(rows, int).reshape(-1, 3)

    def get_max_track_id(self) -> int:
        return int(self._query_source("SELECT max(track) FROM heads WHERE source = ?")[0][0] or 0)
