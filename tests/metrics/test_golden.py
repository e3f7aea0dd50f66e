"""What the official programs print for real files."""

import json

import pytest

from dvc_tf.workflows.evaluate import evaluate


@pytest.fixture(autouse=True)
def no_java(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


def test_every_golden_value(real_data):
    folder, found = real_data / "golden", {}
    references = [folder / "val_1.json", folder / "val_2.json"]
    for system in "ab":
        for protocol in ("2018", "2021"):
            report = evaluate(folder / f"pred_{system}.json", references, protocol=protocol)
            for column, scores in (report["by_tiou"] | {"mean": report["scores"]}).items():
                found |= {f"{system}/{protocol}/{name}/{column}": value for name, value in scores.items()}
        soda = report["soda_c"]
        assert report["scores"]["SODA_c"] == pytest.approx(soda["f1"], abs=1e-12)
        for column, parts in zip(("val_1", "val_2", "mean"), [*soda["by_reference"], soda], strict=True):
            found |= {f"{system}/soda_c/{column}/{name}": value for name, value in parts.items()}
    report = evaluate(folder / "pred_a.json", paragraphs=[folder / "para_1.json", folder / "para_2.json"])
    found |= {f"a/paragraph/{name}": value for name, value in report["scores"].items()}
    expected = json.loads((folder / "expected.json").read_text())
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-9)


def test_mdvc_scores_its_published_meteor(real_data):
    report = evaluate(real_data / "predictions/mdvc_gtprops_val_1.json", real_data / "activitynet/val_1.json")
    assert round(100 * report["scores"]["METEOR"], 4) == 9.9407
    assert report["coverage"]["missing"] == 434


def test_timechat_ids_meet_youcook2_ids_in_both_layouts(real_data):
    predictions = real_data / "predictions/timechat_youcook2_val_example.json"
    converted = evaluate(predictions, real_data / "youcook2/yc2_val.json")
    official = evaluate(predictions, f"{real_data}/youcook2/youcookii_annotations_trainval.json#validation")
    assert converted["coverage"]["predicted"] == official["coverage"]["predicted"] == 415
    assert converted["scores"]["F1"] == pytest.approx(official["scores"]["F1"])
