"""The cache file of one source's results, which workers write and resumed runs reuse."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path
from secrets import token_hex

from eyeline.errors import EyelineError, wrap_os_errors
from eyeline.geometry.camera import Camera
from eyeline.media.source import MediaSource
from eyeline.structures.head_rows import head_from_row, head_to_row
from eyeline.structures.scene import Pair, Scene
from eyeline.utils.files import write_atomically

FOOTER_BYTES = 4096  # an upper bound on the footer's size


@contextmanager
def open_result_writer(
    path: Path, source: MediaSource, device: str
) -> Iterator[Callable[[Scene], None]]:
    """Yield a function that writes a scene as a JSON line. A footer line describes `source`."""
    with (
        write_atomically(path, token_hex(4)) as temporary_path,
        temporary_path.open("w", encoding="utf-8") as file,
    ):

        def write(scene: Scene) -> None:
            pairs = [(pair.track_a, pair.track_b, pair.laeo) for pair in scene.pairs]
            row = scene.frame, scene.time_s, scene.cut, [*map(head_to_row, scene.heads)], pairs
            with wrap_os_errors(path):
                print(json.dumps(row), file=file)

        yield write
        print(json.dumps([astuple(source.camera), len(source), source.warning, device]), file=file)


class CachedResult:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with wrap_os_errors(path), path.open("rb") as file:
                file.seek(max(path.stat().st_size - FOOTER_BYTES, 0))
                camera, self._length, self.decode_warning, self.device = json.loads(
                    file.readlines()[-1]
                )
        except (IndexError, ValueError) as error:  # truncated, as after a power failure
            raise EyelineError(path, "the cached result is incomplete") from error
        self.camera = Camera(*camera)

    def __len__(self) -> int:
        return int(self._length)

    def iter_scenes(self, name: str) -> Iterator[Scene]:
        with wrap_os_errors(self._path), self._path.open("rb") as file:
            for row in map(json.loads, file):
                if isinstance(row[0], int):
                    frame, time, cut, heads, pairs = row
                    heads_and_pairs = (
                        tuple(map(head_from_row, heads)),
                        tuple(Pair(*pair) for pair in pairs),
                    )
                    yield Scene(name, frame, time, self.camera, cut, *heads_and_pairs)
