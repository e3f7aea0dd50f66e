"""Test videos with sound."""

from fractions import Fraction

import av
import numpy as np

from tests.media.films import numbered


def film(path, pieces, seconds, codec="aac", rate=48000, layout="mono", offset=0.0, picture_from=0):
    """`pieces` are (start, samples). Every time stamp is later by `offset`."""
    with av.open(str(path), "w") as container:
        picture = container.add_stream(
            "mpeg2video" if path.suffix == ".ts" else "mpeg4", 25, width=96, height=32
        )
        sound = container.add_stream(codec, rate, layout=layout)
        written = []
        for index in range(picture_from * 25, seconds * 25):
            frame = av.VideoFrame.from_ndarray(numbered(index), "rgb24")
            frame.pts = index + round(offset * 25)
            written += picture.encode(frame)
        for start, samples in pieces:
            for first in range(0, len(samples), 1024):
                channels = np.tile(samples[first : first + 1024], (len(av.AudioLayout(layout).channels), 1))
                frame = av.AudioFrame.from_ndarray(channels.astype(np.float32), "fltp", layout)
                frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
                frame.pts = round((offset + start) * rate) + first
                written += sound.encode(frame)
        written += [*picture.encode(), *sound.encode()]
        container.mux(sorted(written, key=lambda packet: packet.dts * packet.time_base))
    return str(path)


def tracked(path, tracks, first_codec="pcm_s16le"):
    """`tracks` are (samples [channels, time] at 48 kHz, layout, language)."""
    with av.open(str(path), "w") as container:
        picture = container.add_stream("mpeg4", 1, width=96, height=32)
        written = []
        for index in range(tracks[0][0].shape[1] // 48000):
            written += picture.encode(av.VideoFrame.from_ndarray(numbered(index), "rgb24"))
        for index, (samples, layout, language) in enumerate(tracks):
            sound = container.add_stream("pcm_s16le" if index else first_codec, 48000, layout=layout)
            sound.metadata["language"] = language
            frame = av.AudioFrame.from_ndarray(samples.T.reshape(1, -1).astype(np.float32), "flt", layout)
            frame.sample_rate, frame.pts = 48000, 0
            written += [*sound.encode(frame), *sound.encode()]
        container.mux([*written, *picture.encode()])
    return str(path)


def beep(at, seconds, rate=48000):
    """Silence with a tone from `at`, for half a second."""
    time = np.arange(round(seconds * rate)) / rate
    return np.sin(2 * np.pi * 440 * time) * ((time >= at) & (time < at + 0.5)) / 2
