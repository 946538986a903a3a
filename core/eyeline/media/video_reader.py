"""The frame-exact video reader."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import dropwhile
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from eyeline.media.decoding import decode_packets, demux_packets, open_video_stream
from eyeline.media.source import Frame, MediaSource, check_frame_size
from eyeline.media.transforms import letterbox_image
from eyeline.media.video_index import VideoIndex, build_index, is_rate_assumed, renumber_packets

MAX_ANALYSIS_SCALE = 4
IndexedFrame = tuple[int, av.VideoFrame, float]  # index, frame and pixel aspect ratio


class VideoSource(MediaSource):
    seek_threshold = 60

    def __init__(self, path: Path, index: VideoIndex | None = None) -> None:
        self.path = path
        with open_video_stream(path) as stream:
            check_frame_size(path, stream.codec_context.width, stream.codec_context.height)
            self.index = index or build_index(path)
            first = next(decode_packets(stream, demux_packets(stream)))
            aspect = float(stream.sample_aspect_ratio or _get_codec_aspect(stream))
            if stream.container.streams.audio:
                start = (getattr(stream.container, "start_time", 0) or 0) / av.time_base
                lost_s = float(self.index.times[self.index.leading_loss_count])
                self.audio_offset_s = max((first.time or 0) - lost_s - start, 0)
        self._size = max(round(first.width * aspect), 1), first.height
        self._coded_size = first.width, first.height
        check_frame_size(path, *self._size)
        self._orientation = _read_orientation(first)
        self.width, self.height = self._size[::-1] if self._orientation[0] else self._size
        self.times = self.index.times
        self._frame_indices = np.argsort(self.index.timestamps)
        self._sorted_timestamps = self.index.timestamps[self._frame_indices]
        if self.index.missing_s > 0.5:
            self.decode_warning = (
                f"the file is truncated; the last {self.index.missing_s:.1f} s are missing"
            )
        if loss_count := self.index.leading_loss_count:
            lost_s = self.times[loss_count]
            loss = f"damaged; the first {loss_count} frame(s), {lost_s:.2f} s, cannot be decoded"
            self.decode_warning = "; ".join(filter(None, (loss, self.decode_warning)))
        if len(self) > 1 and is_rate_assumed(path):
            self.notice = (
                f"the stream has no frame rate; {1 / self.frame_duration_s:.4g} frames/s is assumed"
            )

    def read_frames(self, start: int = 0) -> Iterator[Frame]:
        reformatter, expected_index = VideoReformatter(), start
        for frame_index, frame, aspect in self._decode_from_frame(start):
            if frame_index >= expected_index:
                self._record_lost_frames(expected_index, frame_index)
                expected_index = frame_index + 1
                size = self._get_scaled_size(frame, aspect)
                scales, downscale_factor = [1.0], frame.height / size[1]
                if size != self._size and downscale_factor > 1:
                    scales.append(min(downscale_factor, MAX_ANALYSIS_SCALE))
                images = (self._render_frame(reformatter, frame, size, scale) for scale in scales)
                yield Frame(frame_index, float(self.times[frame_index]), *images)
        self._record_lost_frames(expected_index, len(self))

    def _render_frame(
        self,
        reformatter: VideoReformatter,
        frame: av.VideoFrame,
        size: tuple[int, int],
        scale: float,
    ) -> np.ndarray:
        """Resize `frame` to `size` and letterbox it to the source's size, both times `scale`."""
        width, height, *canvas_size = (round(side * scale) for side in (*size, *self._size))
        rgb = reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
        return self._apply_orientation(letterbox_image(rgb, *canvas_size))

    def _get_scaled_size(self, frame: av.VideoFrame, aspect: float) -> tuple[int, int]:
        """Return the largest size within the source's that keeps the shape of `frame`."""
        if (frame.width, frame.height) == self._coded_size:
            return self._size
        width, height = frame.width * aspect, frame.height
        scale = min(self._size[0] / width, self._size[1] / height)
        return max(round(width * scale), 1), max(round(height * scale), 1)

    def _record_lost_frames(self, first: int, stop: int) -> None:
        if stop > first and not self.decode_warning:
            self.decode_warning = (
                f"damaged from {self.times[first]:.2f} s; frames there cannot be decoded"
            )

    def _decode_from_frame(self, start: int) -> Iterator[IndexedFrame]:
        keyframes = self.index.keyframes
        earlier_keyframes = keyframes[(keyframes > 0) & (keyframes <= start)][::-1].tolist()
        # A seek can overshoot, so retry from progressively earlier keyframes.
        for keyframe in (
            *(earlier_keyframes[i] for i in (0, 1, 3, 9) if i < len(earlier_keyframes)),
            0,
        ):
            with closing(self._decode_from_keyframe(keyframe)) as frames:
                first = next(frames, None)
                if first and (first[0] <= start or keyframe == 0):
                    yield first
                    yield from frames
                    return

    def _decode_from_keyframe(self, keyframe: int) -> Generator[IndexedFrame]:
        with open_video_stream(self.path) as stream:
            packets, timestamp = demux_packets(stream), int(self.index.timestamps[keyframe])
            if self.index.uses_packet_indices:
                packets = dropwhile(
                    lambda p: keyframe > 0 and p.pts != timestamp, renumber_packets(packets)
                )
            elif keyframe:
                assert isinstance(stream.container, av.container.InputContainer)
                with suppress(av.FFmpegError):  # on failure, decoding starts at the first packet
                    stream.container.seek(timestamp, stream=stream)
                packets = dropwhile(lambda packet: not packet.is_keyframe, packets)
            for frame in decode_packets(stream, packets, self.index.join_packets):
                position = min(
                    int(np.searchsorted(self._sorted_timestamps, frame.pts or 0)), len(self) - 1
                )
                if self._sorted_timestamps[position] == frame.pts:
                    yield int(self._frame_indices[position]), frame, _get_codec_aspect(stream)

    def _apply_orientation(self, image: np.ndarray) -> np.ndarray:
        transposed, *flipped = self._orientation
        if transposed:
            image = cv2.transpose(image)
        for axis in np.flatnonzero(flipped):
            image = cv2.flip(image, int(axis))
        return image


def _get_codec_aspect(stream: av.VideoStream) -> float:
    """Return the pixel aspect ratio of the frame that was decoded last."""
    return float(stream.codec_context.sample_aspect_ratio or 1)


def _read_orientation(frame: av.VideoFrame) -> tuple[bool, bool, bool]:
    """Return the (transpose, flip vertically, flip horizontally) flags, in order of use."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, False, False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return (True, b < 0, c < 0) if abs(b) > abs(a) else (False, d < 0, a < 0)
