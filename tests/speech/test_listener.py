import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import dvc_tf
from dvc_tf.captioning.pretrained.captioner import PretrainedCaptioner
from dvc_tf.captioning.speech import listener
from dvc_tf.captioning.speech.listener import Listener
from dvc_tf.errors import DvcError
from dvc_tf.timeline import Event
from tests.captioning.stand_in import StandIn, rows
from tests.media import films
from tests.speech.sounds import beep, film, tracked


def segment(*words, avg_logprob=-0.2, compression_ratio=1.2, no_speech_prob=0.0):
    words = [SimpleNamespace(start=start, end=end, word=word) for start, end, word in words]
    span = {"start": words[0].start, "end": words[-1].end, "no_speech_prob": no_speech_prob}
    return SimpleNamespace(words=words, avg_logprob=avg_logprob, compression_ratio=compression_ratio, **span)


@pytest.fixture
def heard(monkeypatch, tmp_path):
    """What a stand-in for Whisper answers."""
    segments = [segment((1.0, 1.2, " Hello"), (1.2, 1.5, " there."))]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(listener, "find_spec", lambda _: True)
    monkeypatch.setattr(Listener, "_whisper", SimpleNamespace(transcribe=lambda *_, **__: (segments, None)))
    return segments


def test_lines_end_at_a_sentence_a_pause_and_a_length():
    words = [
        (0, 1, " One"),
        (1, 2, ' "two."'),
        (2, 3, " three"),
        (5, 6, "四"),
        (6, 7, "五。"),
        (7, 8, " ..."),
    ]
    words += [(8, 14, " long"), (14, 20, " longer."), (21, 21, " late")]
    found = [(e.start, e.end, e.sentence) for e in listener.lines([Event(*word) for word in words], 20.5)]
    assert found[:3] == [(0, 2, 'One "two."'), (2, 3, "three"), (5, 7, "四五。")]
    assert found[3:] == [(8, 14, "long"), (14, 20, "longer."), (20.48, 20.5, "late")]


def test_guesses_and_loops_are_left_out_with_a_warning(heard, caplog):
    heard += [segment((2, 3, " eh"), avg_logprob=-1.5), segment((3, 4, " la la"), compression_ratio=9)]
    heard += [segment((3, 4, " you"), avg_logprob=-0.8, no_speech_prob=0.8)]
    assert Listener()(film(Path("a.mp4"), [(0, beep(1, 4))], 4)) == (Event(1.0, 1.5, "Hello there."),)
    assert "from 2 to 3 s" in caplog.text and "from 3 to 4 s" in caplog.text


def test_every_track_is_heard_but_not_a_copy_or_a_dub(heard, monkeypatch):
    answers = [
        [],
        [segment((0.5, 1.5, " Open the door."))],
        [segment((0.6, 1.4, " open a door!")), segment((1.4, 2.0, " Who is there?"))],
        [segment((0.5, 1.5, " Ouvre la porte."))],
    ]
    whisper = SimpleNamespace(transcribe=lambda *_, **__: (answers.pop(0), None))
    monkeypatch.setattr(Listener, "_whisper", whisper)
    tracks = [(beep(1, 2)[None], "mono", language) for language in ("und", "eng", "und", "fra")]
    found = Listener()(tracked(Path("a.mkv"), tracks))
    assert [line.sentence for line in found] == ["Open the door.", "Who is there?"]


def test_a_trained_model_gets_a_track_that_survives_a_resume(heard, monkeypatch):
    monkeypatch.setattr("dvc_tf.captioning.trained.open_backend", lambda *_: StandIn())
    inputs = [film(Path("a.mp4"), [(0, beep(1, 2))], 2), films.film(Path("mute.mp4")), rows("f.npy")]
    options = {"model": "m", "duration": 2, "out": "o.json", "resume": True}
    dvc_tf.caption(inputs[:1], **options)
    assert "speech" not in json.loads(Path("o.json").read_text())["dvc_tf"]
    for count in (1, 3):
        assert not dvc_tf.caption(inputs[:count], speech=True, **options).failures
    speech = json.loads(Path("o.json").read_text())["dvc_tf"]["speech"]
    assert speech == {"a": [{"timestamp": [1.0, 1.5], "text": "Hello there."}], "mute": []}


def test_the_describer_gets_the_words(heard, monkeypatch):
    describer = SimpleNamespace(find=lambda *_: [], caption=lambda *arguments: arguments[-1])
    monkeypatch.setattr(PretrainedCaptioner, "load", lambda _: describer)
    result = dvc_tf.caption(film(Path("a.mp4"), [(0, beep(1, 2))], 2), speech=True)
    assert result.videos["a"].speech == (Event(1.0, 1.5, "Hello there."),)
    assert result.videos["a"].events == (Event(1.0, 1.5, "Hello there.", labelled_by="model"),)


def test_the_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    with pytest.raises(DvcError, match=r"pip install '\.\[speech\]'"):
        dvc_tf.caption(films.film(tmp_path / "a.mp4"), speech=True)


@pytest.mark.slow
def test_whisper_hears_a_voice_at_its_time_and_nothing_in_music(tmp_path):
    pytest.importorskip("faster_whisper")
    piper = pytest.importorskip("piper")
    from huggingface_hub import hf_hub_download

    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice = piper.PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", file + e) for e in ("", ".json")))
    [said] = voice.synthesize("Now we pour the water into the glass.")
    rate = said.sample_rate
    time = np.arange(8 * rate) / rate
    tune = sum(np.sin(2 * np.pi * k * 220 * 2 ** (time // 0.5 % 5 / 6) * time) / k for k in (1, 2, 3)) / 8
    pieces = [(2, np.concatenate([tune, said.audio_float_array / 2, tune]))]
    [line] = Listener()(film(tmp_path / "a.mkv", pieces, 22, rate=rate, offset=100))
    assert "the water into the glass" in line.sentence.lower() and line.start == pytest.approx(10, abs=0.6)
    assert Listener()(film(tmp_path / "b.mp4", [(0, tune)], 8, rate=rate)) == ()
