"""Reader of the UCO-LAEO dataset's head, pair and frame annotations."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eyeline.errors import EyelineError
from eyeline.formats.csv_reader import parse_float, read_lines
from eyeline.structures.annotations import Answer
from eyeline.utils.progress import ProgressReporter

IGNORED_FRAME_CODE, MAX_HEAD_COUNT = "9", 100


@dataclass(frozen=True)
class UcoFrame:
    number: int
    head_boxes: np.ndarray  # (n, 4) x1, y1, x2, y2 in pixels
    laeo_pairs: set[frozenset[float]]  # 1-based indices into `head_boxes`
    is_ignored: bool

    def get_answer(self, person_a: int, person_b: int) -> Answer:
        if self.is_ignored:
            return Answer.UNSURE
        return Answer.YES if {person_a, person_b} in self.laeo_pairs else Answer.NO


@dataclass(frozen=True)
class UcoShot:
    name: str
    heads_path: Path
    frame_directory: Path

    @property
    def pairs_path(self) -> Path:
        return self.heads_path.parents[1] / "annotations_pair" / f"pair_{self.name}.txt"

    def read_frames(
        self, image_numbers: Collection[int], reporter: ProgressReporter
    ) -> list[UcoFrame]:
        """Return the valid annotated frames whose number is in `image_numbers`."""
        heads = _read_frame_blocks(self.heads_path, 4)
        has_pairs = not self.name.lower().startswith("negatives")
        pairs = _read_frame_blocks(self.pairs_path, 2) if has_pairs else [[]] * len(heads)
        ignored_numbers, frames = self._read_ignored_numbers(), []
        if len({len(heads), len(pairs), len(image_numbers)}) > 1:
            cause = (
                f"{len(heads)} frames of heads, {len(pairs)} of pairs and {len(image_numbers)}"
                " images; only the frames that have all three are imported"
            )
            reporter.warn(EyelineError(self.heads_path, cause))
        for number, (head_boxes, frame_pairs) in enumerate(zip(heads, pairs, strict=False)):
            laeo_pairs = {frozenset(pair) for pair in frame_pairs if min(pair) > 0}
            if not set().union(*laeo_pairs) <= set(range(1, len(head_boxes) + 1)):
                cause = f"frame {number}: a head index exceeds the head count {len(head_boxes)}"
                reporter.warn(EyelineError(self.pairs_path, cause))
            elif number in image_numbers:
                boxes = np.reshape(head_boxes, (-1, 4))
                frames.append(UcoFrame(number, boxes, laeo_pairs, number in ignored_numbers))
        return frames

    def _read_ignored_numbers(self) -> set[int]:
        path = self.heads_path.parents[1] / "annotations_frame" / f"{self.name}.txt"
        rows = enumerate(_read_rows(path) if path.exists() else ())
        return {number for number, (_, fields) in rows if fields[1:2] == [IGNORED_FRAME_CODE]}


def find_shots(directory: Path) -> list[UcoShot]:
    """Return the shots under `directory`, which contains `annotations` and `frames`."""
    paths = sorted(directory.glob("annotations/annotations_head/[!.]*_heads.txt"))
    if not paths:
        raise EyelineError(directory, "has no annotations/annotations_head/*_heads.txt")
    frame_directories = {path.name.casefold(): path for path in directory.glob("frames/*")}
    shots = []
    for path in paths:
        name = path.name.removesuffix("_heads.txt")
        frame_directory = frame_directories.get(name.casefold(), directory / "frames" / name)
        shots.append(UcoShot(name, path, frame_directory))
    return shots


def _read_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    rows = (re.findall(r"[^\s,;]+", text) for text in read_lines(path))
    return ((line_number, fields) for line_number, fields in enumerate(rows, 1) if fields)


def _read_frame_blocks(path: Path, column_count: int) -> list[list[list[float]]]:
    """Return each frame's rows. A line with one field starts a frame.

    Any invalid line raises, because pairs refer to heads by position.
    """
    blocks: list[list[list[float]]] = []
    for line_number, fields in _read_rows(path):
        try:
            if len(fields) == 1:
                blocks.append([])
            elif len(fields) < column_count or not blocks or len(blocks[-1]) == MAX_HEAD_COUNT:
                raise ValueError(f"expected a frame's row of {column_count} numbers")
            else:
                blocks[-1].append([parse_float(text, "value") for text in fields[:column_count]])
        except ValueError as error:
            raise EyelineError(path, f"line {line_number}: {error}") from error
    return blocks
