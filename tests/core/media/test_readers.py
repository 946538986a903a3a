import os
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from eyeline.errors import EyelineError
from eyeline.media.discovery import compute_fingerprint, expand_input, open_source
from eyeline.media.shot_detection import ShotBoundaryDetector, create_thumbnail
from eyeline.media.transforms import compute_crop_window, crop_square
from eyeline.utils.progress import WarningCollector
from support.synthetic_video import decode_frame_index, generate_indexed_frames, write_video

OPEN_GOP_OPTIONS = {"g": "12", "bf": "3", "x264-params": "open-gop=1:scenecut=0"}
ENCODINGS_BY_FILE_NAME = {
    "plain.mp4": {},
    "open_gop.mp4": {"options": OPEN_GOP_OPTIONS},
    "open_gop.mkv": {"options": OPEN_GOP_OPTIONS},
    "broadcast.ts": {},
    "reordered.avi": {},
    "mpeg4.avi": {"codec": "mpeg4"},
    "raw.h264": {},
    "dvd.mpg": {"codec": "mpeg2video"},
    "ten_bit.mp4": {"pixels": "yuv420p10le"},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"g": "12", "deadline": "realtime"}},
    "视线 ü:1%d.MOV": {},
}


@pytest.mark.parametrize("name", ENCODINGS_BY_FILE_NAME)
def test_random_access_matches_sequential_decoding(tmp_path, name):
    source = open_source(
        write_video(tmp_path / name, generate_indexed_frames(60), **ENCODINGS_BY_FILE_NAME[name])
    )
    frames = list(source.read_frames())
    assert [decode_frame_index(frame.image) for frame in frames] == list(range(60))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(60) / 25)
    for index in np.random.default_rng(0).permutation(60):
        frame = next(source.read_frames(index))
        assert frame.index == index
        assert np.array_equal(frame.image, frames[index].image)
    assert source.decode_warning == ""


@pytest.mark.parametrize("name", ["phone.mp4", "phone.mkv", "phone.ts"])
def test_frame_times_are_relative_to_first_timestamp(tmp_path, name):
    times = 7 + np.cumsum(np.random.default_rng(1).choice([0.02, 0.033, 0.25], 40))
    source = open_source(write_video(tmp_path / name, generate_indexed_frames(40), times=times))
    assert [frame.time for frame in source.read_frames()] == pytest.approx(
        times - times[0], abs=1e-3
    )
    assert source.find_frame_at(times[17] - times[0] + 0.01) == 17
    assert source.decode_warning == ""


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_video_source_applies_display_rotation(tmp_path, turns):
    def set_rotation(stream):
        stream.set_display_rotation(90 * turns)

    source = open_source(
        write_video(tmp_path / "turned.mp4", generate_indexed_frames(6), setup=set_rotation)
    )
    image = next(source.read_frames(5)).image
    assert image.shape == (source.height, source.width, 3)
    assert (
        np.abs(image - np.rot90(list(generate_indexed_frames(6))[5], turns).astype(int)).mean() < 8
    )


def test_video_source_scales_width_by_sample_aspect_ratio(tmp_path):
    def set_aspect_ratio(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    source = open_source(
        write_video(tmp_path / "wide.mp4", generate_indexed_frames(6), setup=set_aspect_ratio)
    )
    image = next(source.read_frames(5)).image
    assert (image.shape, decode_frame_index(image)) == ((64, 192, 3), 5)


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.avi"])
def test_truncated_video_yields_leading_frames_and_warning(tmp_path, name):
    noise = np.random.default_rng(0).integers(0, 30, (200, 64, 128, 3), np.uint8)
    images = (
        image // 2 + 40 + frame_noise
        for image, frame_noise in zip(generate_indexed_frames(200), noise, strict=True)
    )
    path = write_video(
        tmp_path / name,
        images,
        options={"bf": "0"} if "avi" in name else None,
        muxing={"movflags": "faststart"},
    )
    os.truncate(path, path.stat().st_size // 2)
    source = open_source(path)
    frames = list(source.read_frames())
    assert 70 < len(frames) < 130
    assert [decode_frame_index(frame.image) for frame in frames[:70]] == list(range(70))
    assert [frame.time for frame in frames[:70]] == pytest.approx(np.arange(70) / 25)
    assert "truncated" in source.decode_warning


def test_image_source_applies_exif_orientation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    upright = list(generate_indexed_frames(6))[5]
    Image.fromarray(np.rot90(upright)).save(tmp_path / "фото.JPG", exif=exif)
    (frame,) = open_source(tmp_path / "фото.JPG").read_frames()
    assert (frame.index, frame.time, decode_frame_index(frame.image)) == (0, 0, 5)


def test_16_bit_image_preserves_brightness(tmp_path):
    Image.fromarray(np.full((8, 8), 0x8000, np.uint16)).save(tmp_path / "deep.png")
    assert (next(open_source(tmp_path / "deep.png").read_frames()).image == 128).all()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.mp4", b"", "empty"),
        ("text.mp4", b"plain text\n" * 99, "not a video"),
        ("notes.txt", b"plain text\n" * 999, "no video"),
        ("text.png", b"not a picture", "not an image"),
        ("huge.ppm", b"P6 10000 10000 255\n", "over the limit"),
        ("vast.ppm", b"P6 90000 90000 255\n", "over the limit"),
        ("missing.mp4", None, "no such file"),
    ],
)
def test_invalid_media_error_names_file_and_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(EyelineError, match=f"{name}: .*{cause}"):
        open_source(tmp_path / name)


def test_audio_only_file_is_rejected(tmp_path):
    with av.open(str(tmp_path / "sound.mkv"), "w") as container:
        stream = container.add_stream("pcm_s16le", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), layout="mono")
        frame.sample_rate = 8000
        container.mux(stream.encode(frame))
    with pytest.raises(EyelineError, match="no video stream"):
        open_source(tmp_path / "sound.mkv")


def test_directory_expands_to_media_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "day/late").mkdir(parents=True)
    (tmp_path / "nothing").mkdir()
    for name in ("b.MP4", "a.jpg", "late/c.mkv", "notes.txt", "._b.MP4", "b.overlay.mp4"):
        (tmp_path / "day" / name).touch()
    assert expand_input("./day", WarningCollector()) == [
        "./day/a.jpg",
        "./day/b.MP4",
        "./day/late/c.mkv",
    ]
    with pytest.raises(EyelineError, match="no videos or images"):
        expand_input("nothing", WarningCollector())


def test_fingerprint_depends_only_on_content(tmp_path):
    for name, content in (("a", b"one"), ("b", b"one"), ("c", b"two")):
        (tmp_path / name).write_bytes(content)
    assert (
        compute_fingerprint(tmp_path / "a")
        == compute_fingerprint(tmp_path / "b")
        != compute_fingerprint(tmp_path / "c")
    )


@given(st.integers(-80, 160), st.integers(-80, 160), st.integers(1, 30))
def test_crop_pads_out_of_bounds_pixels_with_zeros(x, y, half):
    image = np.random.default_rng(0).integers(1, 255, (60, 90, 3), np.uint8)
    crop_window = compute_crop_window(np.array([x - half, y - half, x + half, y + half]), 1)
    padded = np.pad(image, ((200, 200), (200, 200), (0, 0)))[200 + y - half :, 200 + x - half :]
    assert np.array_equal(crop_square(image, crop_window, 2 * half), padded[: 2 * half, : 2 * half])


def find_shot_boundaries(images):
    detector = ShotBoundaryDetector()
    return [
        index
        for index, image in enumerate(images)
        if detector.is_shot_boundary(create_thumbnail(image))
    ]


@pytest.mark.parametrize("brightness", [1, 0.2])
def test_shot_boundary_is_detected_in_letterboxed_video(demo_images, brightness):
    shots = [image[:, :400] for image in demo_images[:9]] + [i[:, 240:] for i in demo_images[9:18]]
    padding = ((90, 90), (0, 0), (0, 0))
    assert find_shot_boundaries(
        np.pad((image * brightness).astype(np.uint8), padding) for image in shots
    ) == [9]


def test_pans_and_flashes_are_not_shot_boundaries(demo_images):
    assert (
        find_shot_boundaries(
            demo_images[0][:, step * step : step * step + 400] for step in range(15)
        )
        == []
    )
    assert (
        find_shot_boundaries(image // (1 + (i != 5)) for i, image in enumerate(demo_images[:9]))
        == []
    )
