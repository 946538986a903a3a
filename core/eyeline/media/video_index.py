"""An index of every frame's timestamp and time, built in one pass over a video's packets."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from eyeline.errors import EyelineError
from eyeline.media.clock import compute_clock_offsets
from eyeline.media.decoding import decode_packets, demux_packets, open_video_stream

PROBED_FRAME_COUNT = 12
DEFAULT_RATE = 25  # frames per second; FFmpeg's default


@dataclass(frozen=True)
class VideoIndex:
    """Frames are identified by PTS, or by packet index if `uses_packet_indices`."""

    timestamps: np.ndarray  # (frames,) in display order
    times: np.ndarray  # (frames,) seconds
    keyframes: np.ndarray  # frame indices
    uses_packet_indices: bool
    missing_s: float  # declared duration minus actual duration
    clock_offsets_s: tuple[float, ...] = ()  # added to each joined recording after the first
    leading_loss_count: int = 0  # frames before the first that can be decoded
    join_packets: tuple[int, ...] = ()  # the index of each later recording's first packet

    @property
    def is_repaired(self) -> bool:
        """Whether `build_index` gives other numbers or times with `repair=False`."""
        return bool(self.clock_offsets_s or self.leading_loss_count)

    def to_bytes(self) -> bytes:
        """Serialize as a compressed .npz with delta-encoded timestamps and times."""
        steps = np.diff([self.timestamps, np.rint(self.times * 1e9).astype(np.int64)], prepend=0)
        stored = io.BytesIO()
        fields = self.clock_offsets_s, self.leading_loss_count, self.join_packets
        repairs = fields if self.is_repaired else ()
        np.savez_compressed(
            stored, steps, self.keyframes, self.uses_packet_indices, self.missing_s, *repairs
        )
        return stored.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes) -> VideoIndex:
        steps, keyframes, uses_packet_indices, missing_s, *repairs = np.load(
            io.BytesIO(stored)
        ).values()
        timestamps, nanoseconds = steps.cumsum(axis=1)
        index = cls(
            timestamps, nanoseconds / 1e9, keyframes, bool(uses_packet_indices), float(missing_s)
        )
        if not repairs:
            return index
        offsets, loss_count, joins = (array.tolist() for array in repairs)
        return replace(
            index,
            clock_offsets_s=tuple(offsets),
            leading_loss_count=loss_count,
            join_packets=tuple(joins),
        )


def renumber_packets(packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
    for packet_index, packet in enumerate(packets):
        packet.pts = packet.dts = packet_index
        yield packet


class PacketHeader(NamedTuple):
    pts: int | None
    dts: int | None
    duration: int
    is_keyframe: bool
    is_discard: bool


def build_index(path: Path, repair: bool = True) -> VideoIndex:
    """`repair` joins discontinuous clocks, and numbers undecodable frames at the start."""
    with open_video_stream(path) as stream:
        probed_pts = [
            frame.pts
            for frame in islice(decode_packets(stream, demux_packets(stream)), PROBED_FRAME_COUNT)
        ]
    if not probed_pts:
        raise EyelineError(path, "no frame can be decoded")
    with open_video_stream(path) as stream:
        headers = [
            PacketHeader(p.pts, p.dts, p.duration or 0, p.is_keyframe, p.is_discard)
            for p in demux_packets(stream)
        ]
        time_base, rate = float(stream.time_base or 1), float(stream.guessed_rate or DEFAULT_RATE)
        declared_end_s = read_declared_end_time(stream)
        may_be_joined = stream.container.format.name in ("mpegts", "mpeg")
    offsets = _compute_packet_offsets(headers, time_base) if repair and may_be_joined else []
    if is_joined := any(offsets):
        headers = [
            header if header.pts is None else header._replace(pts=header.pts + offset)
            for header, offset in zip(headers, offsets, strict=True)
        ]
    displayed_headers = [header for header in headers if not header.is_discard]
    known_timestamps = [header.pts for header in displayed_headers if header.pts is not None]
    has_all_timestamps = len(set(known_timestamps)) == len(displayed_headers)
    first_timestamps = [timestamp for timestamp in probed_pts if timestamp is not None]
    # The timestamps in a joined file are ambiguous, so they cannot identify its frames.
    uses_packet_indices = is_joined or not (
        has_all_timestamps
        and len(first_timestamps) == len(probed_pts)
        and all(a < b for a, b in pairwise(first_timestamps))
    )
    if uses_packet_indices:
        timestamps, loss_count = _order_packets(
            path, headers, repair, is_joined and has_all_timestamps
        )
        keyframe_timestamps = [
            packet_index for packet_index, header in enumerate(headers) if header.is_keyframe
        ]
        has_frame_times = has_all_timestamps and len(known_timestamps) >= len(timestamps)
        times = (
            np.sort(known_timestamps)[-len(timestamps) :] * time_base
            if has_frame_times
            else np.arange(len(timestamps)) / rate
        )
    else:
        # An open GOP's leading frames follow its keyframe in the file, and are not lost frames.
        is_start_lost = repair and known_timestamps[0] < first_timestamps[0]
        timestamps = np.sort(
            [
                timestamp
                for timestamp in known_timestamps
                if is_start_lost or timestamp >= first_timestamps[0]
            ]
        )
        loss_count = int((timestamps < first_timestamps[0]).sum())
        keyframe_timestamps = [
            header.pts for header in headers if header.is_keyframe and header.pts is not None
        ]
        times = timestamps * time_base
    end_s = max((header.pts or 0) + header.duration for header in headers) * time_base
    return VideoIndex(
        timestamps=timestamps,
        times=(times - times[0]).round(9),
        keyframes=np.flatnonzero(np.isin(timestamps, keyframe_timestamps)),
        uses_packet_indices=uses_packet_indices,
        missing_s=0.0 if uses_packet_indices else max(declared_end_s - end_s, 0),
        clock_offsets_s=tuple(offset * time_base for offset in dict.fromkeys(offsets) if offset),
        leading_loss_count=loss_count,
        join_packets=tuple((np.flatnonzero(np.diff(offsets)) + 1).tolist()),
    )


def _compute_packet_offsets(headers: list[PacketHeader], time_base: float) -> list[int]:
    """Return each packet's clock offset. A packet without timestamps takes its predecessor's."""
    rows = [(i, h.dts, h.pts) for i, h in enumerate(headers) if None not in (h.dts, h.pts)]
    if not rows:
        return []
    indices, dts, pts = np.array(rows).T
    predecessors = (np.searchsorted(indices, np.arange(len(headers)), "right") - 1).clip(0)
    return list(map(int, compute_clock_offsets(dts, pts, time_base)[predecessors]))


def _order_packets(
    path: Path, headers: list[PacketHeader], repair: bool, use_timestamps: bool
) -> tuple[np.ndarray, int]:
    """Return the packet indices in display order, and the count of undecodable leading ones."""
    with open_video_stream(path) as stream:
        decoded = (
            frame.pts for frame in decode_packets(stream, renumber_packets(demux_packets(stream)))
        )
        # Raw streams and some AVI files only reveal the order of their frames when decoded.
        decoded_indices = np.array(list(islice(decoded, 1 if use_timestamps else None)))
    if use_timestamps:
        order = np.argsort([header.pts or 0 for header in headers])
        start = int(np.flatnonzero(order == decoded_indices[0])[0])
        return (order, start) if decoded_indices[0] else (order[start:], 0)
    lost_indices = [
        packet_index
        for packet_index in range(decoded_indices.min() * repair)
        if not headers[packet_index].is_discard
    ]
    # A decoder may repeat a frame to conceal the loss.
    return np.array(
        [*dict.fromkeys([*lost_indices, *decoded_indices])]
    ) if lost_indices else decoded_indices, len(lost_indices)


def is_rate_assumed(path: Path) -> bool:
    """Whether neither the container nor the bitstream states the frame rate."""
    with open_video_stream(path) as stream:
        container_format = stream.container.format
        has_no_timestamps = container_format.flags & av.format.Flags.no_timestamps.value
        if not (has_no_timestamps or container_format.name.endswith(("_pipe", "mpjpeg"))):
            return False
        # The stream's own decoder is initialized with the demuxer's default rate.
        decoder = av.CodecContext.create(stream.codec_context.name, "r")
        assert isinstance(decoder, av.VideoCodecContext)
        for packet in demux_packets(stream):
            with suppress(av.FFmpegError):
                if decoder.decode(packet):
                    break
        return not decoder.framerate


def read_declared_end_time(stream: av.VideoStream) -> float:
    # FFmpeg shortens an AVI's duration to fit the file, but not its count of frames.
    ticks = stream.frames if stream.container.format.name == "avi" else stream.duration
    if ticks and stream.time_base:
        return float(((stream.start_time or 0) + ticks) * stream.time_base)
    assert isinstance(stream.container, av.container.InputContainer)
    if stream.container.duration and len(stream.container.streams) == 1:
        return float(stream.container.duration / av.time_base)
    with suppress(ValueError):  # Matroska's tag is free text
        hours, minutes, seconds = stream.metadata.get("DURATION", "").split(":")
        return int(hours) * 3600 + int(minutes) * 60 + float(seconds)
    return 0.0
