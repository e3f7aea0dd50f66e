"""`reproduce` goes from records or the published files to a table, and adds to its folder's."""

import json
import shutil
import types

import numpy as np
import pytest

import dvc_tf
from dvc_tf import storage
from dvc_tf.cli.main import main
from dvc_tf.errors import DvcError
from dvc_tf.timeline import Timing
from dvc_tf.workflows import reproduce
from dvc_tf.workflows.tables.plan import make_plan
from dvc_tf.workflows.tables.published import compare_with_papers
from tests.training import published


@pytest.fixture
def without_training(monkeypatch):
    """Every run gives each true event its own sentence."""

    def predict(runs, records, split, **_):
        videos = reproduce.Records(records).split(split)
        truth = videos.references()[0]
        results = {
            video: [{"timestamp": [event.start, event.end], "sentence": event.sentence} for event in events]
            for video, events in truth.items()
            if video in videos.ids
        }
        return {"results": results, "dvc_tf": {}}

    monkeypatch.setattr(reproduce, "train", lambda *_, **__: None)
    monkeypatch.setattr(reproduce, "predict", predict)


def test_earlier_rows_stay_and_a_repeated_row_is_renewed(records, tmp_path, without_training):
    path = tmp_path / "table.json"
    [first] = dvc_tf.reproduce(["uca/ablation/ta"], records, tmp_path)
    noted = {"recipe": "other", "events": "truth", "protocol": "2018", "scores": {"F1": 0.5}, "note": "mine"}
    stale = {**noted, "recipe": first["recipe"], "protocol": first["protocol"]}
    path.write_text(json.dumps([stale, noted]))

    [second] = dvc_tf.reproduce(["uca/ablation/plain"], records, tmp_path)
    assert json.loads(path.read_text()) == [stale, noted, second]
    [on_train] = dvc_tf.reproduce(["uca/ablation/ta"], records, tmp_path, split="train")
    dvc_tf.reproduce(["uca/ablation/ta"], records, tmp_path)
    assert json.loads(path.read_text()) == [first, noted, second, on_train]


@pytest.mark.parametrize("text", ['{"my": "table"}', "[1, 2]", "notes"])
def test_another_table_is_kept(records, tmp_path, text, without_training):
    path = tmp_path / "table.json"
    path.write_text(text)
    rows = dvc_tf.reproduce(["uca/ablation/ta"], records, tmp_path)
    assert (json.loads(path.read_text()), (tmp_path / "table.json.bak").read_text()) == (rows, text)


def test_the_coco_protocol_scores_true_events_only(records, tmp_path, without_training, capsys):
    assert (
        main(["reproduce", "das", "--records", str(records), "--out", str(tmp_path), "--protocol", "coco"])
        == 0
    )
    [row] = json.loads((tmp_path / "table.json").read_text())
    assert (row["events"], row["protocol"], row["scores"]["ROUGE_L"]) == ("truth", "coco", 1)
    assert "| METEOR | CIDEr |\n" in capsys.readouterr().out


def from_files(files, out, *more):
    features, captions = files
    return [
        "reproduce",
        *more,
        "--features",
        str(features),
        "--annotations",
        str(captions),
        "--out",
        str(out),
    ]


@pytest.mark.parametrize(
    ("kind", "recipe", "width"),
    [("c3d", "das/ha", 5), pytest.param("tsn", "tsrm/plain", 3 + 2, marks=pytest.mark.slow)],
)
def test_one_command_goes_from_the_published_files_to_the_table(
    kind, recipe, width, tmp_path, without_training, capsys
):
    files = published.write(tmp_path, kind)
    assert main(from_files(files, tmp_path / "out", f"paper/{recipe}")) == 0
    records = reproduce.Records(tmp_path / "out" / "records")
    assert (records.manifest.feature_width, records.manifest.text_rules) == (width, recipe.split("/")[0])
    assert (len(records.split("train")), len(records.split("val").references())) == (12, 2)
    [row] = json.loads((tmp_path / "out" / "table.json").read_text())
    assert row.keys() == {"recipe", "events", "protocol", "split", "scores"}
    assert row["scores"]["Recall"] == 1
    printed = capsys.readouterr()
    assert f"and these have {width}" in printed.err and "features.stride" not in printed.err


def test_videos_without_features_are_refused_or_else_scored_both_ways(tmp_path, without_training, capsys):
    files = published.write(tmp_path, "tsn")
    for path in [*files[0].glob("validation/val0_*"), files[0] / "training" / "train3_bn.npy"]:
        path.unlink()
    command = from_files(files, tmp_path / "out", "paper/tsrm/plain", "paper/tsrm/enlarged")
    assert main(command) == 1
    refusal = capsys.readouterr().err
    assert "--skip-bad" in refusal and "val: 4 of 5 videos" in refusal and not (tmp_path / "out").exists()

    assert main([*command, "--skip-bad"]) == 0
    plain, enlarged, _ = json.loads((tmp_path / "out" / "table.json").read_text())
    assert (plain["missing"], plain["scores"]["Recall"]) == (1, pytest.approx(4 / 5))
    assert plain["scores_on_predicted"]["Recall"] == enlarged["scores"]["Recall"] == 1
    printed = capsys.readouterr()
    assert "train: 11 of 12 videos" in printed.err and "val: 4 of 5 videos" in printed.err
    assert "1 video(s) have no features" in printed.out and printed.out.count("paper/tsrm/plain") == 2


@pytest.mark.parametrize(
    ("message", "damage"),
    [
        ("train7: the file is cut short", lambda path: path.write_bytes(path.read_bytes()[:-1])),
        ("train7: its features have width 7", lambda path: np.save(path, np.load(path)[:, [0, 1, 1, 1]])),
        ("train7: .* rows, but", lambda path: np.save(path, np.load(path)[:5])),
    ],
    ids=["cut", "width", "rows"],
)
def test_a_bad_file_is_found_before_any_record_is_written(tmp_path, message, damage):
    features, captions = published.write(tmp_path, "tsn")
    damage(features / "training" / "train7_bn.npy")
    with pytest.raises(DvcError, match=message):
        dvc_tf.reproduce(["tsrm-cmg"], out=tmp_path / "out", features=features, annotations=captions)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("message", "recipes", "options"),
    [
        ("no train.json", ["das"], {"annotations": "."}),
        ("or else --features and --annotations", ["das"], {"annotations": None}),
        ("do not go with them", ["das"], {"records": "records"}),
        ("give --text-rules", ["das", "tsrm-cmg"], {}),
        ("gives train and val", ["das"], {"split": "test"}),
        ("no --max-steps", ["das"], {"rehearse": True, "max_steps": 1}),
        ("unknown protocol", ["das"], {"protocol": "2017"}),
        (
            "^ta: .*no such setting",
            ["das", "ta"],
            {"overrides": ["captioner.attention=simple"]},
        ),
    ],
)
def test_a_mistake_stops_it_at_once(tmp_path, monkeypatch, message, recipes, options):
    features, captions = published.write(tmp_path, "c3d")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(DvcError, match=message):
        dvc_tf.reproduce(recipes, out="out", **{"features": features, "annotations": captions, **options})
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_records_that_cannot_fit_are_refused(tmp_path, monkeypatch, without_training, capsys):
    command = from_files(published.write(tmp_path, "c3d"), tmp_path / "out", "das")
    assert main(command) == 0
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=100))
    assert main(command) == 0  # Those that are there count as room.
    assert main([*command[:-1], str(tmp_path / "other")]) == 1
    assert "its disk has room for" in capsys.readouterr().err and not (tmp_path / "other").exists()


@pytest.mark.parametrize(("stride", "warned"), [(8, True), (1, False)])
def test_rows_of_another_length_than_the_papers_are_pointed_out(stride, warned, caplog):
    plan = make_plan(["paper/das/bi-afcg"], {"features.stride": stride}, False, "val", 1, "2018")
    every_64_frames = Timing(128.0, 60, np.zeros((1, 2)))
    compare_with_papers(plan, 500, [every_64_frames])
    assert bool(caplog.text) == ("features.stride" in caplog.text) == warned


@pytest.mark.parametrize("skip_bad", [False, True])
def test_one_of_two_archives_is_not_taken_for_a_few_bad_videos(tmp_path, skip_bad):
    features, captions = published.write(tmp_path, "tsn")
    shutil.rmtree(features / "validation")
    with pytest.raises(DvcError, match=r"split val is usable\. .*unpack both") as refusal:
        dvc_tf.reproduce(
            ["tsrm-cmg"], out=tmp_path / "out", features=features, annotations=captions, skip_bad=skip_bad
        )
    assert "--skip-bad" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("training_feat_anet.tar.gz", "unpack it"), ("activitynet_v1-3.part-00", "join the parts")],
)
def test_a_download_that_is_still_packed_is_named(tmp_path, name, advice):
    _, captions = published.write(tmp_path, "c3d")
    (packed := tmp_path / "downloads" / name).parent.mkdir()
    packed.write_bytes(b"packed")
    for features in (packed, packed.parent):
        with pytest.raises(DvcError, match=f"{name}: it is still packed; {advice}"):
            dvc_tf.reproduce(["das"], out=tmp_path / "out", features=features, annotations=captions)


def change_video(features, change):
    path = features / "training" / "train7_bn.npy"
    np.save(path, change(np.load(path)))


def change_annotations(captions):
    path = captions / "val_2.json"
    path.write_text(path.read_text().replace("sleeps", "wakes"))


def test_records_that_a_run_needs_are_not_replaced_by_others(tmp_path, without_training, capsys):
    def command(change=lambda *_: None, *more):
        folder = tmp_path / str(len([*tmp_path.iterdir()]))
        shutil.copytree(first, folder)
        change(*(files := (folder / "features", folder / "captions")))
        return main(from_files(files, out, "tsrm-cmg", "--skip-bad", *more))

    (first := tmp_path / "first").mkdir()
    features, _ = published.write(first, "tsn")
    np.save(features / "training" / "train3_bn.npy", np.full((26, 2), np.nan))
    out = tmp_path / "out"
    assert main(from_files((features, first / "captions"), out, "tsrm-cmg", "--skip-bad")) == 0
    fingerprint = reproduce.Records(out / "records").manifest.fingerprint
    storage.write_json(out / "run" / "run.json", {"records_fingerprint": fingerprint})
    for message, *how in [
        ("text rules: tsrm then, das now", lambda *_: None, "--text-rules", "das"),
        ("v_val1 has no features now", lambda x, _: (x / "validation" / "val1_bn.npy").unlink()),
        (
            "v_train3 had no features then",
            lambda x, _: np.save(x / "training" / "train3_bn.npy", np.ones((26, 2))),
        ),
        ("have other lengths", lambda x, _: change_video(x, lambda rows: np.vstack([rows, rows[:1]]))),
        ("video v_train7 differ", lambda x, _: change_video(x, np.negative)),
        ("annotations of split val differ", lambda _, x: change_annotations(x)),
    ]:
        assert command(*how) == 1
        assert message in capsys.readouterr().err
    assert command() == 0
    assert reproduce.Records(out / "records").manifest.fingerprint == fingerprint
    shutil.rmtree(out / "run")
    assert command(lambda x, _: change_video(x, np.negative)) == 0


def test_predictions_are_made_again_only_if_they_would_differ(
    records, tmp_path, without_training, monkeypatch
):
    def predicts(**options):
        calls.clear()
        dvc_tf.reproduce(["paper/das/ha"], records, tmp_path, **options)
        return bool(calls)

    calls, predict = [], reproduce.predict
    monkeypatch.setattr(reproduce, "predict", lambda *x, **named: calls.append(x) or predict(*x, **named))
    storage.write_bytes(weights := tmp_path / "paper_das_ha-seed0" / "weights-3.npz", b"one")
    assert [predicts(), predicts(protocol="2021"), predicts(split="train"), predicts()] == [True, False] * 2
    storage.write_bytes(weights, b"two")
    assert predicts()
    path = tmp_path / "paper_das_ha-seed0-truth.json"
    path.write_text(path.read_text().replace("the ", "a "))
    assert [predicts(), predicts()] == [True, False]


def test_a_row_notes_how_it_departs_from_its_recipe(records, tmp_path, without_training):
    dvc_tf.reproduce(["paper/das/ha"], records, tmp_path, overrides=["units=8"], max_steps=2, seeds=2)
    [row] = json.loads((tmp_path / "table.json").read_text())
    assert (row["overrides"], row["max_steps"], row["seeds"]) == (["units=8"], 2, 2)


def test_a_late_rows_slip_stops_it_at_once_with_records_too(records, tmp_path, monkeypatch):
    monkeypatch.setattr(reproduce, "train", None)
    with pytest.raises(DvcError, match=r"^ta: .*no such setting"):
        dvc_tf.reproduce(["das", "ta"], records, tmp_path, overrides=["captioner.attention=simple"])
