import json
import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from dvc_tf.cli.main import main
from dvc_tf.errors import DvcError
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.media.features import make_origin
from dvc_tf.serving.embedded import embedded_server
from dvc_tf.timeline import Event
from dvc_tf.workflows.caption import caption
from tests.captioning.stand_in import MODEL, ORIGIN, rows, spans
from tests.media import films
from tests.serving import tiny


@pytest.fixture(scope="module")
def model_base(tmp_path_factory):
    return tiny.export(tmp_path_factory.mktemp("model") / "1").parent


def test_a_video_is_extracted_as_the_model_says(run, model):
    assert run(films.film(Path("a.mp4")), *MODEL) == (0, "0:00.0 - 0:03.0  6 rows é\n", "")


def test_a_model_without_an_origin_refuses_videos(run, model):
    model.description["feature_origin"] = None
    status, out, err = run(films.film(Path("a.mp4")), *MODEL)
    assert (status, out) == (1, "")
    assert "a.mp4" in err and "give it a feature file" in err


def test_json_is_a_submission_that_reads_back_as_annotations(run, model):
    run(
        films.film(Path("in/my clip.v2.mp4")).parent,
        rows("b.npy"),
        "--duration",
        9,
        *MODEL,
        "--out",
        "o.json",
    )
    written = json.loads(Path("o.json").read_text("utf-8"))
    assert written.keys() == {"version", "results", "external_data", "dvc_tf"}
    assert written["dvc_tf"]["labels"] == "model-labelled"
    labels = read_annotations("o.json")
    assert {name: label.duration for name, label in labels.items()} == {"my clip.v2": 3.0, "b": 9.0}
    assert labels["b"].events[0].sentence == "4 rows é"


def test_a_duration_is_never_guessed(run, model):
    status, _, err = run(rows("a.npy"), *MODEL)
    assert status == 1 and "a.npy" in err and "--duration" in err
    Path("a.meta.json").write_text('{"duration": 7.5}')
    assert spans(run("a.npy", *MODEL, "--format", "json")[1], "a") == [[0, 7.5]]
    assert spans(run("a.npy", *MODEL, "--format", "json", "--duration", 5)[1], "a") == [[0, 5]]
    assert "positive" in run("a.npy", *MODEL, "--duration", "nan")[2]


def test_features_of_another_encoder_are_refused(run, model):
    Path("origin.json").write_text(json.dumps(ORIGIN | {"encoder": "other"}))
    assert "come from other" in run(rows("a.npy"), *MODEL, "--duration", 2)[2]


def test_bad_inputs_are_named_and_the_others_are_kept(run, model):
    Path("empty.mp4").touch()
    bad = ["empty.mp4", "absent.mp4", rows("narrow.npy", width=3)]
    status, _, err = run(*bad, rows("good.npy"), "--duration", 2, *MODEL, "--out", "o.json")
    assert status == 1 and "3 of 4" in err
    assert all(f"{name}: " in err for name in bad)
    assert list(json.loads(Path("o.json").read_text("utf-8"))["results"]) == ["good"]
    with pytest.raises(DvcError, match=r"empty\.mp4"):
        caption("empty.mp4", model="stand-in")


def test_an_interruption_keeps_the_finished_inputs(run, model):
    def find(clip):
        if len(clip.features) == 5:
            raise KeyboardInterrupt
        return [Event(0, 1, "first")]

    model.find = find
    assert run(rows("a.npy"), rows("b.npy", 5), "--duration", 2, *MODEL, "--out", "o.json")[0] == 130
    assert spans(Path("o.json").read_text(), "a") == [[0, 1]]


@pytest.mark.parametrize(
    ("format", "name", "mark"),
    [
        ("text", "b.txt", "0:02.0"),
        ("json", "b.json", '"timestamp"'),
        ("srt", "b.srt", "00:00:02,000"),
        ("vtt", "b.vtt", "WEBVTT"),
        ("html", "b.html", "<!doctype html>"),
    ],
)
def test_each_format_to_a_folder_a_file_and_the_terminal(run, model, format, name, mark):
    rows("in/a.npy"), rows("in/b.npy", 5)
    options = (*MODEL, "--duration", 2)
    assert run("in", *options, "--format", format, "--out", "out") == (0, "", "")
    assert run("in/b.npy", *options, "--out", name) == (0, "", "")
    printed = run("in/b.npy", *options, "--format", format)[1]
    assert mark in printed and "5 rows é" in printed
    assert Path("out", name).read_text("utf-8") == Path(name).read_text("utf-8") == printed
    assert len(list(Path("out").glob("[!.]*"))) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.npy", "b.npy", "--format", "srt"], "give --out a folder"),
        (["a.npy", "b.npy", "--out", "x.srt"], "give --out a folder"),
        (["a.npy", "a.npz"], "both be called a"),
        (["a.npy", "--out", "a.npy"], "also an input"),
        (["a.npy", "--events", "e.csv", "--out", "e.csv"], "also an input"),
        (["a.npy", "--out", "b.npy/x.txt"], "b.npy/x.txt: cannot write"),
        (["b.npy", "--events", "e.csv"], "nothing of 'b'"),
    ],
)
def test_refusals_come_before_the_work(run, model, arguments, cause):
    rows("a.npy"), rows("b.npy"), Path("a.npz").touch()
    Path("e.csv").write_text("video,start,end,sentence\na,0,1,x\n")
    model.caption = None
    status, _, err = run(*arguments, *MODEL, "--duration", 2)
    assert status == 1 and cause in err


def test_given_spans_keep_their_order_and_faults_are_reported(run, model):
    given = [[5.3, 6.1], [0, 1], [0, 1], [9, 12], [4, 3], [2, 3]]
    labels = {"v_a": {"duration": 10, "timestamps": given, "sentences": ["x"] * 6}}
    Path("e.json").write_text(json.dumps(labels))
    status, out, err = run(rows("a.npy"), *MODEL, "--events", "e.json", "--format", "json")
    assert (status, spans(out, "a")) == (0, [[5.3, 6.1], [0, 1], [9, 10], [2, 3]])
    assert "9 to 12 s is cut" in err and "4 to 3 s" in err


def test_proposals_give_spans_and_subtitles_give_truth(run, model):
    Path("p.json").write_text('{"results": {"a": [{"segment": [1, 2], "score": 0.5}]}}')
    Path("true.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nwhat really happens\n")
    options = (rows("a.npy"), *MODEL, "--duration", 4, "--events", "p.json")
    assert spans(run(*options, "--format", "json")[1], "a") == [[1, 2]]
    assert "what really happens" in run(*options, "--truth", "true.srt", "--format", "html")[1]


def test_no_sentence_twice_for_a_span_and_nothing_outside_the_video(run, model):
    found = [(5, 10.001, "a", 0.5), (0, 4, "a", 0.2), (0, 4.1, "a", 0.9), (0, 4, "b", 0.1), (10, 11, "c", 1)]
    model.find = lambda clip: [Event(*event) for event in found]
    events = caption(rows("a.npy"), model="stand-in", duration=10).videos["a"].events
    assert [(e.start, e.end, e.sentence) for e in events] == [(0, 4, "b"), (0, 4.1, "a"), (5, 10, "a")]


def test_an_hour_is_captioned_to_its_end(run, model):
    model.find = lambda clip: [Event(clip.duration - 5, clip.duration, "late")]
    found = spans(run(rows("a.npy", 3600), *MODEL, "--duration", 3600, "--format", "json")[1], "a")
    assert len(found) >= 36 and found[-1] == [3595, 3600]


def test_an_hour_of_video_is_captioned_to_its_end(run, model):
    model.description["feature_origin"] = make_origin("pixels", 0.1).to_json()
    video = films.film(Path("a.mp4"), 360, Fraction(1, 10))
    model.find = lambda clip: [Event(clip.duration - 5, clip.duration, "late")]
    found = spans(run(video, *MODEL, "--format", "json")[1], "a")
    assert len(found) >= 36 and found[-1] == [3595, 3600]


def test_a_table_of_features_is_not_taken_for_a_video(run, model):
    np.savetxt("a.tsv", np.ones((4, ORIGIN["width"])), delimiter="\t")
    assert run("a.tsv", *MODEL, "--duration", 2) == (0, "0:00.0 - 0:02.0  4 rows é\n", "")


def test_what_is_no_model_is_named(run, model_base):
    options = (rows("a.npy", width=4), "--duration", 8)
    assert "nowhere: neither a run" in run(*options, "--model", "nowhere")[2]
    assert "made of runs" in run(*options, "--model", model_base, "--model", model_base)[2]
    assert "needs a trained model" in run(*options)[2]


def test_a_server_answers_as_its_export_does_and_needs_no_tensorflow(run, model_base):
    options = [rows("a.npy", width=4), "--duration", "8"]
    status, local, _ = run(*options, "--model", model_base)
    assert (status, local) == (0, "0:00.0 - 0:04.0  one 人 4 16\n0:04.0 - 0:08.0  one 人 4 16\n")
    script = "import sys; from dvc_tf.cli.main import main; sys.exit(main() or 'tensorflow' in sys.modules)"
    with embedded_server(model_base, name="other") as server:
        command = [sys.executable, "-Xutf8", "-c", script, "caption", *options]
        done = subprocess.run([*command, "--server", server.url, "--name", "other"], capture_output=True)
    assert (done.returncode, done.stdout.decode()) == (0, local)


def test_a_folder_gives_its_videos_and_says_what_it_leaves_out(run, model):
    films.film(Path("in/deep/a.MP4"), format="mp4"), rows("in/b.npy")
    Path("link.txt").symlink_to("real.txt")
    assert run("in", *MODEL, "--out", "link.txt") == (0, "", "in: left out: b.npy\n")
    assert "6 rows" in Path("real.txt").read_text("utf-8")


@pytest.mark.parametrize("seconds", ["1e12", "inf", "1e-9"])
def test_a_duration_beyond_the_limit_is_called_so(run, model, seconds):
    rows("a.npy")
    Path("a.meta.json").write_text(json.dumps({"duration": float(seconds)}))
    for options in (["--duration", seconds], []):
        status, _, err = run("a.npy", *MODEL, *options)
        assert status == 1 and "10,000,000 seconds" in err and "positive" not in err


def test_a_latin_1_name_gives_json_that_can_be_scored(run, model):
    video = films.film(Path("a.mp4")).rename(os.fsdecode(b"caf\xe9.mp4"))
    assert run(video, *MODEL, "--out", "o.json")[0] == 0
    assert list(read_annotations("o.json")) == ["café"]
    assert main(["evaluate", "o.json", "--references", "o.json"]) == 0
    assert run(video, *MODEL, "--format", "srt", "--out", "out/")[0] == 0
    assert b"caf\xe9.srt" in os.listdir(b"out")  # A player looks for the video's own name.


@pytest.mark.parametrize("error", [ZeroDivisionError("odd"), MemoryError(), OSError(5, "odd")])
def test_whatever_one_input_raises_the_others_go_on(run, model, error):
    def find(clip):
        if len(clip.features) == 4:
            raise error
        return [Event(0, 1, "fine")]

    model.find = find
    status, _, err = run(rows("a.npy"), rows("b.npy", 5), "--duration", 2, *MODEL, "--out", "o.json")
    assert status == 1 and f"a.npy: {type(error).__name__}" in err
    assert spans(Path("o.json").read_text(), "b") == [[0, 1]]


@pytest.mark.parametrize(
    "out", ["stand-in/vocabulary.json", "stand-in/run.json", "stand-in/1/variables/x.index", "a.meta.json"]
)
def test_the_files_of_a_model_or_an_input_are_not_replaced(run, model, out):
    Path(out).parent.mkdir(parents=True, exist_ok=True)
    Path(out).write_text("{}")
    model.caption = None
    status, _, err = run(rows("a.npy"), *MODEL, "--duration", 2, "--out", out)
    assert status == 1 and "input" in err and Path(out).read_text() == "{}"


def test_captions_may_be_written_into_a_run_again_and_again(run, model):
    Path("stand-in").mkdir()
    Path("stand-in/run.json").touch()
    for _ in range(2):
        assert run(rows("a.npy"), *MODEL, "--duration", 2, "--out", "stand-in/captions.json")[0] == 0


def test_an_error_of_the_caller_is_not_laid_on_a_video(run, model):
    def closed(*_):
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        caption(films.film(Path("a.mp4")), model="stand-in", on_event=closed)
