"""Measures `caption --speech` on narrated test videos, which it makes in FOLDER unless they are there.

    python -m benchmarks.speech FOLDER LABELS MUSIC...

LABELS gives the sentences that are read out. MUSIC are sound files without words. Needs the speech extra,
piper-tts and jiwer.
"""

import argparse
import json
import resource
import time
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from benchmarks import timing
from dvc_tf.captioning.speech.listener import Listener
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.media.container import probe
from dvc_tf.media.sound import RATE
from dvc_tf.records.tokens import tokenize

VOICES = ("ljspeech", "john")
MUSIC_BELOW_DB = 10
Line = tuple[float, float, str]


def _resampled(frames: Iterator[av.AudioFrame]) -> np.ndarray:
    resampler = av.AudioResampler("flt", "mono", RATE)
    return np.concatenate([part.to_ndarray()[0] for frame in frames for part in resampler.resample(frame)])


def _frame(samples: np.ndarray, rate: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "flt", "mono")
    frame.sample_rate = rate
    return frame


def _narration(name: str, sentences: Iterator[str], seconds: float) -> tuple[np.ndarray, list[Line]]:
    """Sentences with pauses of 0.3 to 1.5 s."""
    import piper
    from huggingface_hub import hf_hub_download

    file = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    model, settings = (hf_hub_download("rhasspy/piper-voices", file + ending) for ending in ("", ".json"))
    voice = piper.PiperVoice.load(model, settings)
    random, samples, lines = np.random.default_rng(0), np.zeros(0, np.float32), []
    while len(samples) < seconds * RATE:
        sentence = next(sentences).rstrip(". ") + "."
        chunks = voice.synthesize(sentence)
        said = _resampled(_frame(chunk.audio_float_array, chunk.sample_rate) for chunk in chunks) / 2
        samples = np.concatenate([samples, np.zeros(int(random.uniform(0.3, 1.5) * RATE), np.float32), said])
        lines.append(((len(samples) - len(said)) / RATE, len(samples) / RATE, sentence))
    return samples, lines


def _write(path: Path, samples: np.ndarray, lines: Sequence[Line] = (), repeats: int = 1) -> None:
    """A blank picture with this sound: AAC in MP4, and otherwise PCM."""
    seconds = len(samples) / RATE
    with av.open(str(path), "w") as container:
        picture = container.add_stream("mpeg4", Fraction(1), width=32, height=32)
        sound = container.add_stream("aac" if path.suffix == ".mp4" else "pcm_s16le", RATE, layout="mono")
        blank = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")
        for second, first in enumerate(range(0, repeats * len(samples), RATE)):
            frame = _frame(samples[np.arange(first, first + RATE) % len(samples)], RATE)
            blank.pts, frame.pts = second, first
            container.mux([*picture.encode(blank), *sound.encode(frame)])
        container.mux([*picture.encode(), *sound.encode()])
    truth = [(a + i * seconds, b + i * seconds, text) for i in range(repeats) for a, b, text in lines]
    path.with_suffix(".json").write_text(json.dumps(truth))


def make(folder: Path, labels: str, music_files: Sequence[str]) -> None:
    folder.mkdir(parents=True)
    sentences = (event.sentence for video in read_annotations(labels).values() for event in video.events)
    music = np.concatenate([_resampled(av.open(file).decode(audio=0)) for file in music_files])
    for index, name in enumerate(VOICES):
        samples, lines = _narration(name, sentences, 60)
        samples = np.pad(samples, (0, -len(samples) % RATE))
        _write(folder / f"{name}.mp4", samples, lines)
        under = music[(index + 1) * len(music) // 3 :][: len(samples)]
        under = under * samples.std() / under.std() / 10 ** (MUSIC_BELOW_DB / 20)
        _write(folder / f"{name}-over-music.mp4", samples + under, lines)
    _write(folder / "silence.mp4", np.zeros(60 * RATE))
    _write(folder / "noise.mp4", np.random.default_rng(0).normal(0, 0.1, 60 * RATE))
    _write(folder / "music.mkv", music)
    sparse = np.resize(music, 600 * RATE)  # Ten minutes of music, of which two sentences take some seconds.
    spoken = round(lines[1][1] * RATE) + RATE // 4
    sparse[175 * RATE :][:spoken] = samples[:spoken]
    _write(folder / "very-long.mkv", sparse, [(a + 175, b + 175, text) for a, b, text in lines[:2]], 6)


def measure(listener: Listener, path: Path) -> dict[str, Any]:
    import jiwer

    start = time.process_time()
    heard = listener(str(path))
    cpu, minutes = time.process_time() - start, probe(path).duration / 60
    truth = json.loads(path.with_suffix(".json").read_text())
    said, written = (
        tokenize(" ".join(t)) for t in ([line[2] for line in truth], [e.sentence for e in heard])
    )
    result = {"video": path.name, "minutes": minutes, "words_said": len(said), "words_written": len(written)}
    if truth and heard:
        result["word_error_rate"] = jiwer.wer(" ".join(said), " ".join(written))
        starts = np.array([line[0] for line in truth])
        result["median_start_error"] = np.median([abs(starts - e.start).min() for e in heard])
    result["cpu_seconds_a_minute"] = cpu / minutes
    result["peak_mb_so_far"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return {key: round(value, 3) if isinstance(value, float) else value for key, value in result.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("labels")
    parser.add_argument("music", nargs="+")
    args = parser.parse_args()
    if not args.folder.exists():
        make(args.folder, args.labels, args.music)
        print("The videos are made. Run this again to measure, so that their making is not in the memory.")
        return
    print(json.dumps(timing.hardware()))
    listener = Listener()
    for path in sorted(args.folder.glob("*.m*")):
        print(json.dumps(measure(listener, path)), flush=True)


if __name__ == "__main__":
    main()
