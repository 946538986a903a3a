"""H.264 video encoding that preserves frame timestamps."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from eyeline.errors import wrap_os_errors
from eyeline.media.decoding import decode_packets, demux_packets, open_video_stream
from eyeline.media.source import MediaSource
from eyeline.media.video_reader import VideoSource
from eyeline.utils.files import write_atomically

FrameWriter = Callable[[np.ndarray, float], None]  # takes an RGB image and its time in seconds
TIME_BASE = Fraction(1, 90_000)
BT709 = 1
AUDIO_SAMPLE_RATE, MAX_DRIFT_SAMPLES, MAX_GAP_SAMPLES = 48_000, 2400, 480_000


@contextmanager
def open_video_writer(
    path: Path,
    width: int,
    height: int,
    frame_rate: float,
    quality: int = 20,
    audio_source: MediaSource | None = None,
    comment: str = "",
) -> Iterator[FrameWriter]:
    """Write an MP4 atomically, with the first audio track of `audio_source` if it has one."""
    options = {"crf": str(quality), "preset": "veryfast"}
    with (
        write_atomically(path) as temporary_path,
        av.open(f"file:{temporary_path}", "w", "mp4") as container,
    ):
        container.metadata.update({"comment": comment} if comment else {})
        for write_frame in _open_encoder(container, path, width, height, frame_rate, options):
            with _interleave_audio(container, write_frame, audio_source) as write_with_audio:
                yield write_with_audio


@contextmanager
def _interleave_audio(
    container: av.container.OutputContainer, write_frame: FrameWriter, source: MediaSource | None
) -> Iterator[FrameWriter]:
    """Mux audio up to each video frame's time, so that the muxer buffers neither stream."""
    if source is None or source.audio_offset_s is None:
        yield write_frame
        return
    stream = container.add_stream("aac", AUDIO_SAMPLE_RATE, layout="stereo")
    audio_frames, muxed_until_s = _iter_audio_frames(source), 0.0

    def mux_audio(end_s: float) -> None:
        nonlocal muxed_until_s
        while muxed_until_s < end_s and (audio_frame := next(audio_frames, None)):
            container.mux(stream.encode(audio_frame))
            muxed_until_s = audio_frame.time or 0

    def write_with_audio(image: np.ndarray, time_s: float) -> None:
        write_frame(image, time_s)
        mux_audio(time_s)

    with closing(audio_frames):
        yield write_with_audio
        mux_audio(source.times[-1] + source.frame_duration_s)
    container.mux(stream.encode(None))


def _iter_audio_frames(source: MediaSource) -> Generator[av.AudioFrame]:
    """Yield gapless stereo frames, with timestamps relative to the first video frame."""
    with open_video_stream(source.path) as video:
        stream: Any = video.container.streams.audio[0]
        origin_s = (stream.container.start_time or 0) / av.time_base + (source.audio_offset_s or 0)
        offsets = (0.0, *(source.index.clock_offsets_s if isinstance(source, VideoSource) else ()))
        resamplers, sample_count = dict[object, av.AudioResampler](), 0
        frames: Iterable[Any] = (
            decode_packets(stream, demux_packets(stream)) if stream.codec_context else ()
        )
        for frame in frames:
            # A broadcast can change the format within a stream.
            audio_format = frame.format.name, frame.layout.name, frame.rate
            resampler = resamplers.setdefault(
                audio_format, av.AudioResampler("fltp", "stereo", AUDIO_SAMPLE_RATE)
            )
            drift_samples = 0
            if frame.time is not None:
                # In a joined file, take the clock offset that best continues the audio.
                starts = (
                    round((frame.time + offset - origin_s) * AUDIO_SAMPLE_RATE)
                    for offset in offsets
                )
                drift_samples = min((start - sample_count for start in starts), key=abs)
            drift_samples *= abs(drift_samples) > MAX_DRIFT_SAMPLES * (sample_count > 0)
            for resampled in resampler.resample(frame):
                padding_samples = min(max(drift_samples, 0), MAX_GAP_SAMPLES)
                samples: Any = np.pad(resampled.to_ndarray(), ((0, 0), (padding_samples, 0)))
                samples, drift_samples = samples[:, max(-drift_samples, 0) :].copy(), 0
                if samples.size:
                    output_frame = av.AudioFrame.from_ndarray(samples, "fltp", "stereo")
                    output_frame.rate, output_frame.pts = AUDIO_SAMPLE_RATE, sample_count
                    output_frame.time_base = Fraction(1, AUDIO_SAMPLE_RATE)
                    sample_count += samples.shape[1]
                    yield output_frame


@contextmanager
def open_recording_writer(path: Path, width: int, height: int) -> Iterator[FrameWriter]:
    """Write a Matroska file that is always readable, so a crash loses less than a second."""
    muxer_options = {"cluster_time_limit": "300", "flush_packets": "1"}
    options = {"crf": "21", "preset": "ultrafast", "tune": "zerolatency", "g": "30", "threads": "1"}
    with wrap_os_errors(path), av.open(f"file:{path}", "w", "matroska", muxer_options) as container:
        yield from _open_encoder(container, path, width, height, 30, options)


def _open_encoder(
    container: av.container.OutputContainer,
    path: Path,
    width: int,
    height: int,
    frame_rate: float,
    options: dict[str, str],
) -> Iterator[FrameWriter]:
    """Yield one FrameWriter, then flush the encoder. Odd dimensions are cropped to even."""
    width, height = max(width // 2 * 2, 2), max(height // 2 * 2, 2)
    stream = container.add_stream("h264", Fraction(frame_rate).limit_denominator(1001), options)
    encoder = stream.codec_context
    encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
    stream.time_base = encoder.time_base = TIME_BASE
    encoder.colorspace, encoder.thread_type = BT709, "AUTO"
    reformatter = VideoReformatter()

    def write_frame(image: np.ndarray, time_s: float) -> None:
        rgb = av.VideoFrame.from_ndarray(image[:height, :width], format="rgb24")
        frame = reformatter.reformat(
            rgb, format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
        )
        frame.pts, frame.time_base = round(time_s / TIME_BASE), TIME_BASE
        with wrap_os_errors(path):
            container.mux(stream.encode(frame))

    yield write_frame
    container.mux(stream.encode(None))
