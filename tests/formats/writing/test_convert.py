import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dvc_tf
from dvc_tf.cli.main import main
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.caption_files import read_captions
from dvc_tf.formats.captions import Captions
from dvc_tf.formats.outputs import FORMATS, Format, render
from dvc_tf.timeline import Event, Evidence, Timeline
from tests.formats.writing.drafts import drafted, write_draft
from tests.media.films import film

EVENTS = (
    Event(0, 4, "=A door opens.", 0.25, (Evidence("a door", 1),)),
    Event(4, 10, '"门", <b>关上</b>了。', 0.5),
)
VIDEO = Timeline(EVENTS, 10.0, speech=(Event(1, 2, "hello"),))


@pytest.fixture(autouse=True)
def draft(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_draft("draft.json", {"clip": VIDEO}, trained_on=["clip"])


def spans(path):
    return {
        name: [(e.start, e.end, e.sentence) for e in v.events]
        for name, v in read_captions(path).videos.items()
    }


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_converts_back(format):
    film(Path("videos/clip.mp4"), 100)
    [path] = dvc_tf.convert("draft.json", "out/", format=format, videos="videos")
    dvc_tf.convert(path, "back.json", videos="videos")
    assert (
        spans("back.json") == spans("draft.json") and read_captions("back.json").videos["clip"].duration == 10
    )


def test_nothing_is_lost_that_the_target_holds():
    dvc_tf.convert("draft.json", "copy.json")
    assert json.loads(Path("copy.json").read_bytes()) == json.loads(Path("draft.json").read_bytes())
    dvc_tf.convert("draft.json", "page.html")
    assert read_captions("page.html").videos == read_captions("draft.json").videos


def test_a_folder_of_drafts_becomes_one_file_and_back():
    for name in "ab":
        write_draft(f"drafts/{name}.json", {name: VIDEO}, trained_on=["a"] if name == "a" else [])
    dvc_tf.convert("drafts", "all.json")
    assert Path("all.json").read_text("utf-8") == drafted(
        dict.fromkeys("ab", VIDEO), "json", trained_on=["a"]
    )
    dvc_tf.convert("all.json", "all.txt")
    assert spans("all.txt") == spans("all.json")
    assert dvc_tf.convert("all.json", "subtitles", format="srt") == ["subtitles/a.srt", "subtitles/b.srt"]


def test_a_persons_subtitles_stay_theirs():
    Path("clip.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nand then he\n")
    for out in ("clip.json", "clip.csv", "clip.vtt"):
        dvc_tf.convert("clip.srt", out)
        assert "model" not in Path(out).read_text() and spans(out) == spans("clip.srt")


_EVENTS = st.builds(
    Event,
    st.floats(0, 1e4),
    st.floats(0, 1e4),
    st.text("=+-@'\",;\n a猫", min_size=1).filter(lambda text: text == text.strip() and "\n\n" not in text),
    st.floats(0, 1),
    labelled_by=st.sampled_from(["model", "person", None]),
    checked=st.booleans(),
)


@given(st.lists(_EVENTS, max_size=4), st.sampled_from(["json", "csv"]))
def test_events_read_back_unchanged(events, format):
    videos = {"-clip": Timeline(tuple(events), None), "empty": Timeline((), None)}
    Path(f"any.{format}").write_bytes(render(Captions(videos), format).encode())
    assert read_captions(f"any.{format}").videos == videos


def test_with_no_out_the_captions_are_printed(capsys):
    for options, format in (([], "text"), (["--format", "srt"], "srt")):
        assert main(["convert", "draft.json", *options]) == 0
        assert capsys.readouterr().out == drafted({"clip": VIDEO}, format)
    assert dvc_tf.convert("draft.json") == drafted({"clip": VIDEO}, "text")
    assert list(Path().iterdir()) == [Path("draft.json")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"weight": 1.0', '"weight": NaN', "video clip: evidence.0: nan is not a finite number"),
        ('"weight"', '"share"', 'video clip: evidence.0: it has no "weight"'),
        ('"text": "hello"', '"text": 3', "speech.clip.0: .* is 3, not text"),
    ],
)
def test_damage_beside_the_events_is_named(old, new, message):
    Path("bad.json").write_text(Path("draft.json").read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(dvc_tf.DvcError, match=f"bad.json: {message}"):
        read_captions("bad.json")


def test_another_programs_evidence_does_not_stop_training_or_scoring():
    event = {"segment": ["0:01", "2,5"], "caption": "x", "score": None, "evidence": "a frame", "cue": 3}
    Path("other.json").write_text(json.dumps({"clip": [event]}))
    assert read_annotations("other.json") == {"clip": Timeline((Event(1, 2.5, "x"),))}


def test_a_file_in_the_way_is_kept(capsys):
    for version in ("mine", "mine too", None):
        if version:
            Path("clip.srt").write_text(version)
        assert main(["convert", "draft.json", "--out", "clip.srt"]) == 0
    assert {p.name: p.read_text() for p in Path().glob("*.bak*")} == {
        "clip.srt.bak": "mine",
        "clip.srt.bak2": "mine too",
    }
    assert "kept as clip.srt.bak2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("draft.json --out ./draft.json", "also an input"),
        ("draft.json --out clip.mp4 --format srt --videos clip.mp4", "also an input"),
        ("drafts --out drafts/all.json", "inside the input"),
        ("draft.json --out clip.doc", "give --format"),
        ("drafts --out x.html --videos clip.mp4", "no video's name fits"),
        ("drafts --out out/ --format srt", "cannot be the name of a file"),
        ("two.json --format srt", "give --out a folder"),
        ("gone.json --out x.srt", "gone.json: cannot read"),
    ],
)
def test_refusals_write_nothing(arguments, words, capsys):
    film(Path("clip.mp4"))
    write_draft("drafts/a.json", {"../up": replace(VIDEO, speech=None)})
    write_draft("two.json", dict.fromkeys("ab", VIDEO))
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert main(["convert", *arguments.split()]) == 1 and words in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_a_format_is_one_file_and_one_line(tmp_path, monkeypatch, capsys):
    Path("counts.py").write_text(
        "def write(captions):\n    return f'{len(captions.only()[1].events)} events'\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(FORMATS, "count", Format(".count", "counts:write", one_video=True))

    assert main(["convert", "draft.json", "--out", "clip.count"]) == 0
    assert Path("clip.count").read_text() == drafted({"clip": VIDEO}, "count") == "2 events"
    with pytest.raises(SystemExit):
        main(["convert", "--help"])
    assert "html,count}" in capsys.readouterr().out
