"""Head detection on unusual but valid media: deep color, size changes, flashes and crowds."""

from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from eyeline.analysis.config import FORCED_DETECTION_DURATION_S
from eyeline.analysis.streaming import StreamingAnalyzer
from eyeline.errors import EyelineError
from eyeline.jobs.analysis_driver import AnalysisDriver
from eyeline.jobs.project_analysis import IncrementalAnalysis
from eyeline.media import macos_camera
from eyeline.media.discovery import expand_input, open_source, read_image
from eyeline.media.macos_camera import AuthorizationStatus
from eyeline.media.source import Frame
from eyeline.storage.history import Edit, EditHistory
from eyeline.storage.predictions import PredictionStore
from eyeline.structures.annotations import AddedHead
from eyeline.utils.progress import WarningCollector
from support.synthetic_video import decode_frame_index, generate_indexed_frames, write_video


def test_tiled_heic_is_decoded_completely(tmp_path, monkeypatch):
    monkeypatch.setattr(pillow_heif.options, "GRID_TILE_SIZE", 64)
    expected = list(generate_indexed_frames(166, 256, 128))[-1]
    Image.fromarray(expected).save(tmp_path / "photo.HEIC", quality=90)
    assert b"grid" in (tmp_path / "photo.HEIC").read_bytes()
    (name,) = expand_input(str(tmp_path), WarningCollector())
    image = read_image(Path(name))
    assert (image.shape, decode_frame_index(image)) == (expected.shape, 165)


@pytest.mark.parametrize("channel_count", [1, 3])
@pytest.mark.parametrize(
    ("suffix", "dtype", "scale"),
    [
        (".pnm", np.uint16, 257),
        (".pnm", np.uint16, 4),
        (".png", np.uint16, 4),
        (".png", np.uint16, 257),
        (".tif", np.uint16, 16),
        (".tif", np.float32, 1 / 255),
        (".tif", np.float32, 1),
    ],
)
def test_deep_samples_equal_the_8_bit_image(tmp_path, suffix, dtype, scale, channel_count):
    expected = np.random.default_rng(0).integers(0, 256, (24, 32, channel_count))
    path = tmp_path / f"deep{suffix}"
    path.write_bytes(cv2.imencode(suffix, (expected[..., ::-1] * scale).astype(dtype))[1])
    assert np.abs(read_image(path) - expected).max() == 0


def test_additional_pages_are_reported(tmp_path):
    first, second = map(Image.fromarray, generate_indexed_frames(2))
    first.save(tmp_path / "pages.tif", save_all=True, append_images=[second])
    assert "contains 2 images" in open_source(tmp_path / "pages.tif").warning


def test_heads_are_found_after_the_frame_shape_changes(tmp_path, analyzer, demo_images):
    wide = demo_images[:6]
    tall = [np.pad(image, ((0, 1000), (0, 0), (0, 0))) for image in demo_images[6:12]]
    parts = [
        write_video(tmp_path / f"{i}.ts", part, options={"preset": "ultrafast"})
        for i, part in enumerate((wide, tall))
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    scenes = [scene for _, scene in analyzer.analyze(open_source(tmp_path / "joined.ts"), "")]
    assert [len(scene.heads) for scene in scenes] == [3] * 12
    before, after = (np.diff(np.reshape(scenes[i].heads[0].box, (2, 2)), axis=0) for i in (5, 6))
    assert after[0] / before[0] == pytest.approx([360 / 1360] * 2, abs=0.04)


@pytest.mark.parametrize(("value", "frame_count"), [(0, 1), (255, 1), (255, 3)])
def test_tracks_continue_through_a_flash(tmp_path, analyzer, demo_images, value, frame_count):
    images = demo_images[:14]
    images[5 : 5 + frame_count] = [np.full_like(images[0], value)] * frame_count
    source = open_source(write_video(tmp_path / "flash.mp4", images))
    scenes = [scene for _, scene in analyzer.analyze(source, "")]
    assert not any(scene.cut for scene in scenes)
    expected = [[1, 2, 3]] * 5 + [[]] * frame_count + [[1, 2, 3]] * (9 - frame_count)
    assert [[head.track for head in scene.heads] for scene in scenes] == expected


def test_live_tracks_continue_through_a_black_frame(analyzer, demo_images):
    live, images = StreamingAnalyzer(analyzer.models), demo_images[:5]
    images[2] = np.zeros_like(images[0])
    scenes = [live(Frame(index, index / 25, image)) for index, image in enumerate(images)]
    assert {head.track for head in scenes[-1].heads} == {1, 2, 3}


def test_all_of_128_heads_are_found(tmp_path, analyzer, demo_source, demo_scenes):
    x1, y1, x2, y2 = demo_scenes[0].heads[1].box
    margin = 0.3 * (y2 - y1)
    box = x1 - margin, y1 - margin, x2 + margin, y2 + margin
    tile = Image.fromarray(next(demo_source.read_frames()).image).crop(box).resize((80, 90))
    Image.fromarray(np.tile(tile, (8, 16, 1))).save(tmp_path / "crowd.png")
    ((_, scene),) = analyzer.analyze(open_source(tmp_path / "crowd.png"), "")
    assert len(scene.heads) == 128


def test_linked_directories_are_entered_once_and_skipped_files_counted(tmp_path):
    root, outside, collector = tmp_path / "root", tmp_path / "outside", WarningCollector()
    for path in (root / "sub/a.h265", root / "notes.txt", root / "b.xyz", outside / "c.mjpeg"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    links = {"link": outside, "link2": outside, "alias": root / "sub", "up": tmp_path, "loop": root}
    for name, target in links.items():
        (root / name).symlink_to(target)
    expected = [str(root / "link/c.mjpeg"), str(root / "sub/a.h265")]
    assert expand_input(str(root), collector) == expected
    (message,) = map(str, collector.warnings)
    assert "skipped 2 file(s)" in message


def draw_head(predictions, source, frame_index, box):
    last_frame = source.find_frame_at(source.times[frame_index] + FORCED_DETECTION_DURATION_S)
    head = AddedHead(
        source_id=predictions.source_id, frame=frame_index, box=box, last_frame=last_frame
    )
    EditHistory(predictions.project).apply_edit(Edit("add head", (), (head,)))


def test_seek_into_a_drawn_heads_span_resumes_before_it(predictions, analyzer, demo_source):
    draw_head(predictions, demo_source, 20, [690, 20, 800, 130])
    process = Mock(wraps=AnalysisDriver(analyzer))
    analysis = IncrementalAnalysis(process, predictions)
    for limit in (22, 24):
        list(analysis.analyze_from(100, limit))
    first, second = (call.args[1] for call in process.iter_scenes.call_args_list)
    (track,) = predictions.match_boxes([(20, [690, 20, 800, 130])]).track_ids
    assert (first.start, second.start) == (20, 22)
    assert second.forced_until == {
        track: pytest.approx(demo_source.times[20] + FORCED_DETECTION_DURATION_S)
    }


def test_drawn_head_extends_its_track_backwards_despite_a_seek(
    project, analyzer, demo_images, tmp_path
):
    images = [image.copy() for image in demo_images[50:150]]
    for image in images[:24]:
        image[:, :215] = cv2.GaussianBlur(image[:, :215], (0, 0), 18)  # hides a head from detection
    path = write_video(tmp_path / "blurred.mp4", images, options={"crf": "14"})
    predictions = PredictionStore(project, project.sources.add_source(path).id)
    analysis = IncrementalAnalysis(AnalysisDriver(analyzer), predictions)
    list(analysis.analyze_range(0, 100))
    before = predictions.load_box_rows()[:, :2].astype(int)
    track, first_frame, _ = max(predictions.list_track_ranges(), key=lambda extent: extent[1])
    assert first_frame > 6
    draw_head(predictions, analysis.source, 6, [114, 61, 202, 157])
    list(analysis.analyze_from(66, 30))  # interrupted at frame 30
    list(analysis.analyze_from(66, 100))
    list(analysis.analyze_range(0, 100))
    after = predictions.load_box_rows()[:, :2].astype(int)
    assert set(map(tuple, before)) <= set(map(tuple, after))
    assert predictions.load_track_frames(track).tolist() == list(range(6, 100))


@pytest.mark.parametrize("answer", [AuthorizationStatus.AUTHORIZED, AuthorizationStatus.DENIED])
def test_macos_permission_prompt_is_awaited(monkeypatch, answer):
    statuses = iter([AuthorizationStatus.NOT_DETERMINED] * 3 + [answer])
    monkeypatch.setattr(macos_camera, "get_authorization_status", lambda: next(statuses))
    monkeypatch.setattr(cv2, "VideoCapture", capture := Mock())
    if answer == AuthorizationStatus.DENIED:
        with pytest.raises(EyelineError, match="Camera 0: access was not granted"):
            macos_camera.request_camera_access(0)
    else:
        macos_camera.request_camera_access(0)
    assert (capture.call_count, list(statuses)) == (1, [])
