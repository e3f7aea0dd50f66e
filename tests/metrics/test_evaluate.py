import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.cli.main import main
from dvc_tf.errors import DvcError
from dvc_tf.formats.groups import read_groups
from dvc_tf.formats.predictions import read_predictions
from dvc_tf.workflows.evaluate import evaluate

SPANS, SENTENCES = [[0, 10], [10, 20]], ["A man opens the red door.", "Two dogs run through some snow."]
RIGHT = [{"timestamp": span, "sentence": text} for span, text in zip(SPANS, SENTENCES, strict=True)]
WRONG = [event | {"sentence": "zzz"} for event in RIGHT]


@pytest.fixture
def truth(write):
    video = {"duration": 20, "timestamps": SPANS, "sentences": SENTENCES}
    return write("truth.json", {f"v_{name}": video for name in "abcd"})


@pytest.fixture
def submit(write):
    return lambda results, name="p.json", **notes: write(name, {"results": results, "dvc_tf": notes})


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main(["evaluate", *arguments])
        return status, *capsys.readouterr()

    return run


def test_json_and_table_give_coverage_and_both_figures(run, submit, truth):
    predictions = submit({"v_a": RIGHT, "v_b": [], "other": RIGHT})
    status, out, err = run(predictions, "--references", truth, "--json")
    report = json.loads(out)
    assert (status, report["protocol"], report["official"]) == (0, "2018", True)
    assert (
        " ".join(report["scores"])
        == "Bleu_1 Bleu_2 Bleu_3 Bleu_4 METEOR ROUGE_L CIDEr Recall Precision F1 SODA_c"
    )
    assert (
        report["coverage"].items()
        >= {"videos": 4, "predicted": 1, "missing": 2, "empty": 1, "extra": 1}.items()
    )
    assert report["by_tiou"]["0.9"]["METEOR"] == pytest.approx(0.25)
    assert "2 video(s), such as 'v_c', are missing" in err
    _, out, _ = run(predictions, "--references", truth, "--protocol", "2021")
    assert "Protocol: 2021" in out
    assert ["METEOR", *["25.0000"] * 5, "100.0000"] in map(str.split, out.splitlines())
    assert "SODA_c leaves out the 3" in out


def test_ids_and_formats_may_differ_between_files(write, truth):
    timechat = {
        f"{v}.mp4": [{"timestamp": e["timestamp"], "caption": e["sentence"]} for e in RIGHT] for v in "abcd"
    }
    rows = [f"{v},{e['timestamp'][0]},{e['timestamp'][1]},{e['sentence']}" for v in "abcd" for e in RIGHT]
    table = write("t.csv", "\n".join(["video,start,end,sentence", *rows]))
    for predictions in (write("p.json", timechat), table, truth):
        report = evaluate(predictions, [truth, table])
        assert report["coverage"]["videos"] == 4
        assert report["scores"]["METEOR"] == pytest.approx(1)


def test_no_matching_id_shows_one_of_each_side(run, submit, truth):
    status, out, err = run(submit({"clip7": RIGHT}), "--references", truth)
    assert (status, out) == (1, "")
    assert all(part in err for part in ("p.json", "'clip7'", "'v_a'"))


def test_unlabelled_references(write, submit):
    with pytest.raises(DvcError, match=r"test\.json: it holds no events"):
        evaluate(submit({"a": RIGHT}), write("test.json", ["a"]))
    report = evaluate(submit({"a": RIGHT, "b": RIGHT}), write("some.json", {"a": RIGHT, "b": []}))
    assert (report["coverage"]["unlabelled"], report["scores"]["F1"]) == (1, 1)


def test_training_videos_are_refused_or_left_out(run, submit, truth):
    predictions = submit(
        {"v_a": RIGHT, "v_b": RIGHT, "v_c": RIGHT, "v_d": WRONG}, trained_on=["a", "v_b", "z"]
    )
    status, _, err = run(predictions, "--references", truth)
    assert status == 1
    assert "trained on 2 of the 4 reference videos, such as 'v_a'" in err
    report = evaluate(predictions, truth, exclude_trained=True)
    assert report["coverage"].items() >= {"videos": 2, "excluded_trained": 2, "extra": 0}.items()
    assert report["scores"]["METEOR"] == pytest.approx(0.5)
    assert "2 left out as trained on" in run(predictions, "--references", truth, "--exclude-trained")[1]
    with pytest.raises(DvcError, match="none is left"):
        evaluate(submit({"v_a": RIGHT}, trained_on=list("abcd")), truth, exclude_trained=True)


def test_a_comparison_leaves_out_what_either_model_was_trained_on(submit, truth):
    ours, theirs = (
        submit({"a": RIGHT, "b": WRONG}),
        submit({"a": WRONG, "b": WRONG}, "o.json", trained_on=["a"]),
    )
    with pytest.raises(DvcError, match=r"o\.json: the model was trained"):
        evaluate(ours, truth, compare=theirs)
    report = evaluate(ours, truth, compare=theirs, exclude_trained=True)
    assert report["comparison"]["scores"]["METEOR"]["difference"] == 0


def test_interleaved_sets_are_scored_apart(run, submit, truth):
    other = [event | {"sentence": "A man runs through the door"} for event in RIGHT]
    apart = [evaluate(submit({"a": events}), truth)["scores"] for events in (RIGHT, other)]
    predictions = submit({"a": [RIGHT[0], other[0], RIGHT[1], other[1]]}, average_over=2)
    report = evaluate(predictions, truth)
    assert report["average_over"] == 2
    assert report["scores"] == pytest.approx(
        {name: (apart[0][name] + apart[1][name]) / 2 for name in apart[0]}
    )
    assert "Mean of 2 prediction sets" in run(predictions, "--references", truth)[1]


def test_erased_text_is_reported_and_unicode_is_labelled(run, write):
    path = write("zh.json", {"a": [{"timestamp": [0, 1], "sentence": "一个人在看TV"}], "b": RIGHT})
    _, out, err = run(path, "--references", path)
    assert "--unicode" in err
    assert "2 captions erased" in out
    _, out, err = run(path, "--references", path, "--unicode")
    assert "2018+unicode (not official)" in out
    assert not err


def test_proposals_get_average_recall(run, submit, truth):
    path = submit(
        {v: [{"segment": [0, 10], "score": 0.5}, {"segment": [30, 40], "score": 0.9}] for v in "abcd"}
    )
    report = evaluate(path, truth)
    assert report["protocol"] == "proposals"
    assert report["scores"].items() >= {"AR@1": 0, "AR@5": 0.5, "Precision": 0.5}.items()
    assert "AUC" in run(path, "--references", truth, "--bootstrap", "--compare", path)[1]
    assert evaluate(submit({"a": WRONG}), truth, proposals=True)["scores"]["AR@100"] == 0.25


def test_paragraphs_take_the_best_reference_and_ignore_times(run, write, submit, truth):
    predictions = submit({"a": [event | {"timestamp": [70, 80]} for event in RIGHT]})
    files = [write("1.json", {"a": "Nothing alike."}), write("2.json", {"v_a": "12 " + " ".join(SENTENCES)})]
    report = evaluate(predictions, paragraphs=files)
    assert report["protocol"] == "paragraph"
    assert [report["scores"][name] for name in ("METEOR", "Bleu_4", "ROUGE_L")] == pytest.approx([1, 1, 1])
    assert "Paragraphs: 1 of 4 videos" in run(predictions, "--references", truth, "--paragraphs", truth)[1]


def test_groups_intervals_and_comparison(run, write, submit, truth, tmp_path):
    for video, shots in zip("abc", (2, 11, 30), strict=True):
        write(f"features/{video}.meta.json", {"shots": shots})
    ours = submit({"a": RIGHT, "b": WRONG, "c": RIGHT, "d": WRONG})
    arguments = [ours, "--references", truth, "--groups", str(tmp_path / "features"), "--split-at", "11"]
    arguments += ["--bootstrap", "--compare", submit(dict.fromkeys("abcd", RIGHT), "other.json")]
    report = json.loads(run(*arguments, "--json")[1])
    assert {name: group["scores"]["METEOR"] for name, group in report["groups"].items()} == pytest.approx(
        {"< 11": 1, ">= 11": 0.5, "(no group)": 0}
    )
    assert report["bootstrap"]["intervals"]["METEOR"] == pytest.approx([0, 1])
    assert report["comparison"]["scores"]["METEOR"]["difference"] == pytest.approx(-0.5)
    assert all(part in run(*arguments)[1] for part in (">= 11", "95% interval", "-50.0000"))


@pytest.mark.parametrize(
    ("name", "content", "split_at", "expected"),
    [
        ("g.json", {"a": "in", "b": "out", "c": "in"}, [], {"in": ["a", "c"], "out": ["b"]}),
        (
            "g.json",
            {"a": True, "b": False, "c": None},
            [],
            {"false": ["b"], "true": ["a"], "(no group)": ["c"]},
        ),
        ("g.json", {"a": 1, "b": 1, "c": 5}, [], {"< 5": ["a", "b"], ">= 5": ["c"]}),
        ("g.csv", "video,n\na,1\nb,4\nc,9\n", [], {"< 4": ["a"], ">= 4": ["b", "c"]}),
        ("g.csv", "a.mp4;1,5\nb;2,5\nc;9", [3, 2], {"< 2": ["a"], "2 to < 3": ["b"], ">= 3": ["c"]}),
    ],
)
def test_group_files(write, name, content, split_at, expected):
    assert read_groups(write(name, content), "abc", split_at) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.json", {"z": 1}, "'z'.*'a'"),
        ("g.json", [1], "expected an object"),
        ("g.json", {"a": "many"}, "video a: 'many' is not a number"),
        ("g.csv", "a,1\nb,1,2", "line 2: expected two cells"),
        ("g.csv", "a,1\na,2", "line 2: video a has another value"),
    ],
)
def test_bad_group_files(write, name, content, message):
    with pytest.raises(DvcError, match=f"{name}: .*{message}"):
        read_groups(write(name, content), "abc", [1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ('{"results": {', "not valid JSON"),
        ([RIGHT], "no known layout"),
        (["a"], 'expected {"results"'),
        ({"results": {}}, "hold no videos"),
        ({"results": {"a": None}}, "video a: expected a list"),
        (
            {"a": [RIGHT[0], {"timestamp": [0, 1]}]},
            'video a: an event has no "sentence", only .*timestamp',
        ),
        ({"a": [{"timestamp": [0], "sentence": "x"}]}, "video a: expected times"),
        ({"a": [{"timestamp": [0, float("nan")], "sentence": "x"}]}, "video a: nan is not a finite"),
        ({"a": [{"timestamp": [0, 1], "sentence": None}]}, "video a: the caption is None"),
        ({"a": RIGHT, "dvc_tf": {"average_over": 2}}, "video a: .* 2 times in a row"),
        ({"a": RIGHT, "dvc_tf": {"average_over": 0}}, "average_over"),
        ({"a": RIGHT, "dvc_tf": {"trained_on": "a"}}, "trained_on"),
    ],
)
def test_bad_predictions_name_file_video_and_cause(write, truth, content, message):
    with pytest.raises(DvcError, match=rf"p\.json: .*{message}"):
        evaluate(write("p.json", content), truth)


keys = st.sampled_from(
    ["results", "a", "timestamp", "segment", "sentence", "score", "dvc_tf", "average_over"]
)
any_json = st.recursive(
    st.none() | st.integers(-1, 3) | st.floats() | st.text(max_size=3) | st.sampled_from(RIGHT),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
)


@given(value=st.dictionaries(keys, any_json))
def test_any_json_is_read_or_refused_by_name(write, value):
    path = write("p.json", value)
    try:
        assert read_predictions(path).sets
    except DvcError as error:
        assert str(error).startswith(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "2017"}, "choose 2018 or 2021"),
        ({"references": []}, "give --references"),
        ({"unicode": True, "scorers": "pycocoevalcap"}, "only with the built-in"),
        ({"split_at": [1]}, "needs --groups"),
        ({"bootstrap": 5}, "at least 100"),
        ({"bootstrap": 10**9}, "limit of 100,000"),
        ({"fps": 0}, "--fps must be above 0"),
        ({"columns": {"begin": "x"}}, "'begin' is none of"),
    ],
)
def test_bad_options(truth, options, message):
    with pytest.raises(DvcError, match=message):
        evaluate(truth, **{"references": truth} | options)


def test_the_original_programs_can_be_chosen(submit, truth, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DvcError, match="need `java` on PATH; the built-in"):
        evaluate(submit({"a": RIGHT}), truth, scorers="pycocoevalcap")


def test_imports_stay_light(truth):
    script = (
        "import sys, dvc_tf.metrics.detection; assert 'numba' not in sys.modules\n"
        "from dvc_tf.cli.main import main\n"
        f"assert main(['evaluate', {truth!r}, '--references', {truth!r}]) == 0\n"
        "assert not {'tensorflow', 'keras', 'apache_beam'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)
