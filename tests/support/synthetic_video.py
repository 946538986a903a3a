"""Small videos for tests."""

from fractions import Fraction

import av
import numpy as np

INDEX_BIT_COUNT = 8


def generate_indexed_frames(frame_count, width=128, height=64):
    """Pictures that show their own number as black and white bars, under a red top left corner."""
    for frame_index in range(frame_count):
        bars = np.array(
            [255 * (frame_index >> bit & 1) for bit in range(INDEX_BIT_COUNT)], np.uint8
        )
        image = np.tile(bars.repeat(width // INDEX_BIT_COUNT)[None, :, None], (height, 1, 3))
        image[: height // 4] = 90
        image[: height // 4, : width // 4] = (220, 30, 30)
        yield image


def decode_frame_index(image):
    height, width, _ = image.shape
    bars = image[
        3 * height // 4,
        ((np.arange(INDEX_BIT_COUNT) + 0.5) * width / INDEX_BIT_COUNT).astype(int),
        1,
    ]
    return sum(int(value > 128) << bit for bit, value in enumerate(bars))


def write_video(
    path, images, codec="h264", pixels="yuv420p", times=None, options=None, muxing=None, setup=None
):
    images = list(images)
    time_base = Fraction(1, 25 if times is None else 1000)
    with av.open(f"file:{path}", "w", options=muxing) as container:
        stream = container.add_stream(codec, 25, options or {"g": "12", "bf": "2"})
        encoder = stream.codec_context
        encoder.height, encoder.width, _ = images[0].shape
        encoder.pix_fmt, encoder.time_base = pixels, time_base
        if setup:
            setup(stream)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame.pts = index if times is None else round(times[index] / time_base)
            frame.time_base = time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def add_silent_audio(video, path, duration_s):
    with av.open(str(video)) as source, av.open(str(path), "w") as container:
        video_stream = container.add_stream_from_template(source.streams.video[0])
        audio_stream = container.add_stream("aac", 8000, layout="mono")
        for packet in (packet for packet in source.demux() if packet.size):
            packet.stream = video_stream
            container.mux(packet)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * duration_s), "f4"), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux(audio_stream.encode(silence) + audio_stream.encode(None))
    return path
