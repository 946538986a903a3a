"""Frame numbers, times and durations of videos with gaps, joined clocks and lost frames."""

from contextlib import closing

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eyeline.analysis.intervals import find_segments
from eyeline.media.discovery import open_source
from eyeline.media.timing import FrameTimes
from eyeline.media.video_index import VideoIndex, build_index
from eyeline.media.video_writer import open_video_writer
from eyeline.review.sharing import has_same_numbering
from eyeline.review.source_intervals import IntervalBasis, SourceIntervals
from eyeline.storage.predictions import PredictionStore
from eyeline.storage.project import Project
from eyeline.structures.scene import Scene
from support.synthetic_video import (
    add_silent_audio,
    decode_frame_index,
    generate_indexed_frames,
    write_video,
)


def write_joined_video(directory, start_times, suffix=".ts", codec="h264", has_audio=False):
    """Concatenate recordings of 50 frames, whose clocks begin at `start_times`."""
    images, data = list(generate_indexed_frames(50 * len(start_times))), b""
    for index, start_s in enumerate(start_times):
        path, times = directory / f"part{suffix}", start_s + np.arange(50) / 25
        if codec == "h264":
            write_video(path, images[50 * index :][:50], times=times)
        else:
            write_video(path, images[50 * index :][:50], codec)
        data += (
            add_silent_audio(path, directory / "audio.ts", 2) if has_audio else path
        ).read_bytes()
    (directory / f"joined{suffix}").write_bytes(data)
    return directory / f"joined{suffix}"


def write_video_without_first_packet(path):
    write_video(path, generate_indexed_frames(60), options={"g": "15", "x264-params": "scenecut=0"})
    with av.open(path) as container, closing(container.demux(video=0)) as packets:
        packet = bytes(next(packets))
    if path.suffix == ".avi":  # FFmpeg cannot open it without the parameter sets before the slice
        packet = packet[packet.index(b"\0\0\1\x65") + 4 :]
    path.write_bytes(path.read_bytes().replace(packet, bytes(len(packet)), 1))
    return path


def store_empty_analysis(project, analyzer, source):
    predictions = PredictionStore(project, project.sources.add_source(source.path).id)
    predictions.reset_analysis(analyzer.method, source)
    frames = source.read_frames()
    predictions.add_scenes(
        [Scene("", f.index, f.time, source.camera, False, (), ()) for f in frames]
    )
    predictions.mark_complete()
    return predictions.source_id


def test_gap_is_not_covered_and_ends_an_interval(tmp_path, project, analyzer):
    times = np.arange(50) / 25 + 60 * (np.arange(50) >= 20)
    source = open_source(
        write_video(tmp_path / "gap.mp4", generate_indexed_frames(50), times=times)
    )
    coding = SourceIntervals(
        project, store_empty_analysis(project, analyzer, source), IntervalBasis.MODEL
    )
    assert coding.covered_s == 2
    assert coding.frame_times.get_duration(10, 29) == pytest.approx(0.8)
    assert np.allclose(coding.frame_times.get_segments(10, 29), [(0.4, 0.8), (60.8, 61.2)])
    assert find_segments(np.arange(50), times, np.ones(50)) == [(0, 20, True), (20, 50, True)]


def test_low_frame_rate_is_not_a_gap():
    boundaries = np.cumsum([0] + [0.04] * 50 + [2] * 10)
    assert FrameTimes.from_boundaries(boundaries).get_duration(0, 59) == pytest.approx(22)


@given(st.lists(st.sampled_from([0.02, 0.04, 0.3, 1, 60]), min_size=2, max_size=30), st.data())
def test_durations_are_additive(steps, data):
    times = FrameTimes.from_boundaries(np.cumsum([0, *steps]))
    split = data.draw(st.integers(1, len(steps) - 1))
    total = times.get_duration(0, split - 1) + times.get_duration(split, len(steps) - 1)
    assert total == pytest.approx(times.durations.sum())
    assert (times.durations > 0).all()
    assert (times.ends[:-1] <= times.starts[1:]).all()


@pytest.mark.parametrize("start_times", [(1, 1), (1, 2.02), (100, 1), (1, 500, 1)])
def test_joined_recordings_have_one_clock(tmp_path, start_times):
    path, frame_count = write_joined_video(tmp_path, start_times), 50 * len(start_times)
    source = open_source(path, VideoIndex.from_bytes(build_index(path).to_bytes()))
    assert [decode_frame_index(frame.image) for frame in source.read_frames()] == list(
        range(frame_count)
    )
    assert source.times == pytest.approx(np.arange(frame_count) / 25)
    assert [decode_frame_index(next(source.read_frames(i)).image) for i in (77, 50, 49)] == [
        77,
        50,
        49,
    ]
    assert (source.warning, source.index.is_repaired) == ("", True)


def test_joined_program_streams_have_one_clock(tmp_path):
    source = open_source(write_joined_video(tmp_path, (0, 0), ".mpg", "mpeg2video"))
    assert [decode_frame_index(frame.image) for frame in source.read_frames()] == list(range(100))
    assert source.times == pytest.approx(np.arange(100) / 25)


def test_overlay_of_joined_recordings_keeps_all_audio(tmp_path):
    source = open_source(write_joined_video(tmp_path, (0, 0), has_audio=True))
    with open_video_writer(tmp_path / "out.mp4", 128, 64, 25, audio_source=source) as write:
        for frame in source.read_frames():
            write(frame.image, frame.time)
    assert open_source(tmp_path / "out.mp4").times == pytest.approx(np.arange(100) / 25)
    with av.open(tmp_path / "out.mp4") as container:
        duration_s = sum(frame.samples / frame.rate for frame in container.decode(audio=0))
    assert duration_s == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_frames_after_a_lost_start_keep_their_numbers(tmp_path, project, analyzer, suffix):
    source = open_source(write_video_without_first_packet(tmp_path / f"damaged{suffix}"))
    frames = list(source.read_frames())
    assert (
        [f.index for f in frames]
        == [decode_frame_index(f.image) for f in frames]
        == list(range(15, 60))
    )
    assert frames[0].time == pytest.approx(0.6)
    assert "the first 15 frame(s), 0.60 s" in source.warning
    coding = SourceIntervals(
        project, store_empty_analysis(project, analyzer, source), IntervalBasis.MODEL
    )
    assert coding.covered_s == 1.8


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize("fault", ["lost start", "overlap", "restart"])
def test_annotated_source_keeps_frame_numbering(tmp_path, project, analyzer, fault, repair):
    if fault == "lost start":
        path = write_video_without_first_packet(tmp_path / "damaged.mp4")
    else:
        path = write_joined_video(tmp_path, (1, 2.02) if fault == "overlap" else (100, 1))
    original = open_source(path, build_index(path, repair))
    source_id = store_empty_analysis(project, analyzer, original)
    reopened = project.sources.open_media(source_id)
    assert np.array_equal(reopened.index.timestamps, original.index.timestamps)
    assert np.array_equal(reopened.times, original.times)
    with Project.open(tmp_path / "other.eyeline", "create") as other:
        other_id = store_empty_analysis(other, analyzer, open_source(path))
        assert has_same_numbering(project, source_id, other, other_id) == repair


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format", "expected"),
    [
        ("raw.mjpeg", "mjpeg", "yuvj420p", "the stream has no frame rate; 25 frames/s is assumed"),
        ("raw.h264", "h264", "yuv420p", ""),
    ],
)
def test_assumed_frame_rate_is_reported(tmp_path, name, codec, pixel_format, expected):
    path = write_video(
        tmp_path / name, generate_indexed_frames(20), codec, pixel_format, options={"g": "12"}
    )
    assert open_source(path).warning == expected


def test_metadata_that_is_not_utf8_is_ignored(tmp_path):
    path = write_video(
        tmp_path / "tagged.mkv",
        generate_indexed_frames(5),
        setup=lambda s: s.metadata.update(title="cafe"),
    )
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert (
        len(list(open_source(add_silent_audio(path, tmp_path / "audio.mkv", 1)).read_frames())) == 5
    )
