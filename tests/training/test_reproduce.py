"""`reproduce` adds to the table that its folder holds."""

import json

import pytest

import dvc_tf
from dvc_tf import storage
from dvc_tf.cli.main import main
from dvc_tf.workflows import reproduce


@pytest.fixture
def without_training(monkeypatch):
    """Every run gives each true event its own sentence."""

    def predict(runs, records, split, path, **_):
        [truth] = reproduce.Records(records).split(split).references()
        results = {
            video: [{"timestamp": [event.start, event.end], "sentence": event.sentence} for event in events]
            for video, events in truth.items()
        }
        storage.write_json(path, {"results": results})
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
