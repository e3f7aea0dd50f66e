"""Tiny test videos whose frames show their own number."""

from fractions import Fraction

import av
import numpy as np

BITS = 12


def numbered(number, width=96, height=32):
    """Stripes that spell `number` in binary."""
    bits = (number >> np.arange(BITS)) & 1
    row = (bits[np.arange(width) * BITS // width] * 255).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(row[None, :, None], (height, width, 3)))


def number_of(frame):
    stripes = frame[frame.shape[0] // 2, ((np.arange(BITS) + 0.5) * frame.shape[1] / BITS).astype(int), 1]
    return int((stripes > 127) @ (1 << np.arange(BITS)))


def film(
    path, count=30, rate=10, *, codec="libx264", images=None, times=None, sound=None, setup=None, **opening
):
    """Write `count` numbered frames, or `images`. `times` are in seconds; `sound` is (codec, seconds)."""
    images = iter(
        images if images is not None else map(numbered, range(count if times is None else len(times)))
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", **opening) as container:
        options = {"libx264": {"preset": "superfast", "g": "25"}, "libvpx-vp9": {"deadline": "realtime"}}
        stream = container.add_stream(codec, rate, options.get(codec, {}))
        audio = container.add_stream(sound[0], 48000, layout="mono") if sound else None
        stream.thread_count = 1
        if times is not None:
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        if setup:
            setup(stream)
        for index, image in enumerate(images):
            if index == 0:
                stream.height, stream.width = image.shape[:2]
            frame = av.VideoFrame.from_ndarray(image, "rgb24").reformat(format=stream.pix_fmt, threads=1)
            frame.pts = index if times is None else round(times[index] * 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 48000 * sound[1]), np.int16), "s16", "mono")
            samples.sample_rate, samples.pts = 48000, 0
            container.mux([*audio.encode(samples), *audio.encode()])
    return path


def truncate(path, share=0.7):
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])
    return path
