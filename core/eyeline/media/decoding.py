"""Demuxing and decoding with PyAV, skipping corrupted packets."""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import av
from av.stream import Disposition

from eyeline.errors import EyelineError

# FFmpeg also opens text files, and playlists that reference other files.
REJECTED_CONTAINER_FORMATS = {"tty", "bin", "xbin", "idf", "adf", "concat", "hls", "dash"}


@contextmanager
def open_video_stream(path: Path) -> Iterator[av.VideoStream]:
    try:
        container = av.open(path, options={"protocol_whitelist": "file"})
    except av.FFmpegError as error:
        raise EyelineError(path, "not a video, or too damaged to open") from error
    with container:
        # Frame numbers depend on generated timestamps, which PyAV does not request by default.
        container.flags |= av.container.Flags.gen_pts.value
        streams = [
            s for s in container.streams.video if Disposition.attached_pic not in s.disposition
        ]
        if not streams or container.format.name in REJECTED_CONTAINER_FORMATS:
            raise EyelineError(path, "no video stream")
        if streams[0].codec_context is None:
            raise EyelineError(path, "unsupported video codec")
        streams[0].codec_context.thread_type = "AUTO"
        yield streams[0]


def demux_packets(stream: av.VideoStream) -> Iterator[av.Packet]:
    assert isinstance(stream.container, av.container.InputContainer)
    with suppress(av.FFmpegError):  # the readable part ends here
        yield from (packet for packet in stream.container.demux(stream) if packet.size)


def decode_packets(
    stream: av.VideoStream, packets: Iterable[av.Packet], restart_pts: Container[int | None] = ()
) -> Iterator[av.VideoFrame]:
    """Drain the decoder before each of `restart_pts`: a new frame size discards delayed frames."""
    for packet in packets:
        if packet.pts in restart_pts and packet.is_keyframe:
            yield from decode_packets(stream, ())
            stream.codec_context.flush_buffers()
        with suppress(av.FFmpegError):  # the frames after a bad packet may be good
            yield from stream.decode(packet)
    with suppress(av.FFmpegError):
        yield from stream.decode(None)
