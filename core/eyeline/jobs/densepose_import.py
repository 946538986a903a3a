"""Import of DensePose output: fit a head pose to each detection and store it with its frame."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path, PureWindowsPath

from eyeline.errors import EyelineError
from eyeline.formats import densepose
from eyeline.geometry import boxes
from eyeline.geometry.camera import Camera
from eyeline.geometry.densepose_fit import UvChart, compute_bounding_box, fit_densepose
from eyeline.geometry.head_mesh import HeadMesh
from eyeline.jobs.import_results import DensePoseImportResult
from eyeline.jobs.importing import ImportJob
from eyeline.jobs.source_resolution import is_sibling_directory
from eyeline.media.discovery import IMAGE_SUFFIXES, compute_fingerprint, is_image
from eyeline.media.frame_sequence import PREFIXED_FRAME_PATTERN, list_frame_files
from eyeline.storage.imported_poses import ImportedPose, add_imported_poses
from eyeline.storage.keyframes import find_keyframes
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.storage.project_models import load_project_mesh
from eyeline.storage.sources import SourceRecord
from eyeline.utils.progress import ProgressReporter

ORIGIN = "densepose"
_NUMBERED_STEM_PATTERN = re.compile(r"(?:(.+)[_-])?(\d{1,9})")


class FrameLocator:
    """Maps an image name to a (source id, frame index)."""

    def __init__(self, project: Project, directory: Path | None) -> None:
        self._project, self._search_directories = project, [directory] if directory else []
        self._frames_by_name: dict[str, list[tuple[int, int]]] = {}
        self._videos_by_stem: dict[str, list[SourceRecord]] = {}
        self._paths: dict[tuple[int, int], Path] = {}  # by source and frame
        for record in project.sources.list_records():
            if record.path.is_dir():
                for frame_index, (_, name) in enumerate(list_frame_files(record.path)):
                    self._register_image(record.path / name, record.id, frame_index)
            elif is_image(record.path):
                self._register_image(record.path, record.id, 0)
            else:
                self._videos_by_stem.setdefault(record.path.stem.casefold(), []).append(record)

    def _register_image(self, path: Path, source_id: int, frame_index: int) -> None:
        self._paths[source_id, frame_index] = path
        for name in (path.stem, f"{path.parent.name}/{path.stem}"):
            self._frames_by_name.setdefault(name.casefold(), []).append((source_id, frame_index))

    def find_frame(self, name: str, base_directory: Path) -> tuple[int, int] | None:
        image_path = PureWindowsPath(name)  # accepts both path separators
        directory_name = (image_path.parent.name or base_directory.name).casefold()
        stem = image_path.stem.casefold()
        number_match = _NUMBERED_STEM_PATTERN.fullmatch(stem)
        # A bare number, or mmaction2's img_00001, names a frame only within its directory.
        bare_keys = (
            []
            if PREFIXED_FRAME_PATTERN.fullmatch(image_path.name) and image_path.parent.name
            else [stem]
        )
        path = self._find_image(name, base_directory)
        for key in (f"{directory_name}/{stem}", *bare_keys * (not stem.isdecimal())):
            matches = self._frames_by_name.get(key, [])
            if path:  # an image with the same name and other content is another image
                matches = [match for match in matches if self._has_content(match, path)]
                matches = [m for m in matches if self._paths[m] == path.resolve()] or matches
            else:
                matches = [m for m in matches if not is_sibling_directory(name, self._paths[m])]
            if len(matches) == 1:
                return matches[0]
        if number_match:
            directories = [base_directory, base_directory / image_path.parent.as_posix()]
            if match := self._find_video_frame(
                number_match[1] or directory_name, int(number_match[2]), directories
            ):
                return match
        return (self._project.sources.add_source(path).id, 0) if path else None

    def _find_image(self, name: str, directory: Path) -> Path | None:
        """Return the file at `name`, or one with its stem under `--videos` or `directory`."""
        image_path = PureWindowsPath(name)
        suffixes = [image_path.suffix, *IMAGE_SUFFIXES, *map(str.upper, IMAGE_SUFFIXES)]
        roots = *self._search_directories, directory
        parents = [root / part for root in roots for part in (image_path.parent.name, "")]
        paths = (parent / f"{image_path.stem}{suffix}" for parent in parents for suffix in suffixes)
        return next(
            filter(Path.is_file, chain([Path(name)] * bool(image_path.parent.name), paths)), None
        )

    def _has_content(self, match: tuple[int, int], path: Path) -> bool:
        source_id, known_path = match[0], self._paths[match]
        record = self._project.sources[source_id]
        expected = (
            record.fingerprint if record.path == known_path else compute_fingerprint(known_path)
        )
        return expected == compute_fingerprint(path)

    def _find_video_frame(
        self, video: str, frame_number: int, directories: list[Path]
    ) -> tuple[int, int] | None:
        """`frame_number` is the second of an imported keyframe, or else a frame index."""
        for keyframe in find_keyframes(self._project, second=frame_number):
            if keyframe.source_id and keyframe.video.casefold() == video:
                source = self._project.sources.open_media(keyframe.source_id)
                frame_index = keyframe.find_frame_index(source)
                # The caller reports an index past the end.
                return keyframe.source_id, len(source) if frame_index is None else frame_index
        records = self._videos_by_stem.get(video, [])
        if len(records) > 1:  # select the one in a directory of the DensePose file, or above it
            parents = [directory.resolve() / "_" for directory in directories]
            records = [r for r in records if any(r.path.parent in p.parents[:2] for p in parents)]
            if len(records) != 1:
                names = " and ".join(record.name for record in self._videos_by_stem[video][:3])
                cause = f"the video name {video!r} is ambiguous: it matches {names}"
                raise EyelineError(directories[0], f"{cause}; put the file beside its video")
        return (records[0].id, frame_number) if records else None


def import_densepose(job: ImportJob, reporter: ProgressReporter) -> list[DensePoseImportResult]:
    with job.open_project() as project:
        mesh, uv_path = load_project_mesh(project), job.options.uv_path
        chart = densepose.read_uv_chart(uv_path, mesh) if uv_path else UvChart.from_mesh(mesh)
        locator = FrameLocator(project, job.options.video_directory)
        files = [file for input_path in job.files for file in _list_input_files(input_path)]
        fitted_count = fragment_count = placeholder_count = 0
        for file_index, file in enumerate(files):
            reporter.update("Fitting", file_index, len(files))
            try:
                for image in densepose.read_densepose_file(file):
                    location = locator.find_frame(image.name, file.parent)
                    if not location and image.size:  # the IUV image becomes the source
                        location = project.sources.add_source(file).id, 0
                        placeholder_count += 1
                    source = project.sources.open_media(location[0]) if location else None
                    if not location or source is None or not 0 <= location[1] < len(source):
                        cause = f"{image.name} is neither in the project nor under --videos"
                        reporter.warn(EyelineError(file, cause))
                        continue
                    poses = [*_iter_fitted_poses(image, location[1], chart, mesh, source.camera)]
                    store_poses(project, location[0], poses)
                    fitted_count += len(poses)
                    fragment_count += len(image.heads) - len(poses)
            except EyelineError as error:
                reporter.warn(error)
    return [DensePoseImportResult(mesh.name, fitted_count, fragment_count, placeholder_count)]


def store_poses(project: Project, source_id: int, poses: list[ImportedPose]) -> None:
    """Store `poses` and invalidate the analysis of the frames that changed."""
    with project.transaction():
        for frame_index in add_imported_poses(project, source_id, poses):
            PredictionStore(project, source_id).invalidate_frames(frame_index, frame_index)


def _list_input_files(input_path: Path) -> list[Path]:
    if not input_path.is_dir():
        return [input_path]
    paths = [
        path
        for path in sorted(input_path.rglob("[!.]*"))
        if densepose.IUV_NAME_PATTERN.fullmatch(path.name)
        or path.suffix.lower() in densepose.DUMP_SUFFIXES
    ]
    if not paths:
        raise EyelineError(input_path, "contains neither *_IUV.png images nor apply_net dumps")
    return paths


def _iter_fitted_poses(
    densepose_image: densepose.DensePoseImage,
    frame_index: int,
    chart: UvChart,
    mesh: HeadMesh,
    camera: Camera,
) -> Iterator[ImportedPose]:
    image_camera = (
        Camera(*densepose_image.size, camera.focal * densepose_image.size[1] / camera.height)
        if densepose_image.size
        else camera
    )
    for dense_head in densepose_image.heads:
        if fit_result := fit_densepose(
            dense_head.pixels, dense_head.parts, dense_head.uv, chart, image_camera
        ):
            pose, residual = fit_result
            residual *= camera.focal / image_camera.focal
            box = compute_bounding_box(camera.project(pose.transform_points(mesh.vertices)), camera)
            if boxes.get_areas(box) > 4:
                yield ImportedPose(
                    frame_index, box.tolist(), pose, residual / float(boxes.get_sizes(box)), ORIGIN
                )
