import json
import os
import subprocess
import sys

import numpy as np
import pytest

from dvc_tf.cli.main import main
from dvc_tf.errors import DvcError
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.records.reader import Records
from dvc_tf.timeline import Event
from dvc_tf.workflows.preprocess import preprocess
from tests.beam.sample import content, write_sample

RUNNER = ["--runner=FnApiRunner"]
HEADER = "video,start,end,sentence\n"


@pytest.fixture
def command(sample, tmp_path, monkeypatch, capsys):
    """Runs the command in the sample's folder, and returns its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(arguments="--split train=train.json --split val=val.json"):
        status = main(["preprocess", "--features", "features", "--out", "out", *RUNNER, *arguments.split()])
        return status, *capsys.readouterr()

    return run


def test_records_hold_the_input(command, tmp_path):
    status, printed, _ = command()
    assert status == 0
    assert "train: 5 videos, 10 events\nval: 2 videos, 4 events" in printed
    records = Records("out")
    assert "train" in records.vocabulary.words and "val" not in records.vocabulary.words
    video = records.split("train")[3]
    np.testing.assert_array_equal(video.features, np.load("features/train3.npy"))
    assert (video.video_id, video.duration, video.segments.tolist()) == ("train3", 10, [[0, 4], [3, 10]])
    assert video.sentences == ("A train clip.", "Number 3 切菜")
    assert records.vocabulary.decode(video.tokens[1]) == "number 3 切菜"


def test_several_files_make_one_split_and_stay_as_references(command, tmp_path):
    second = {"val1": [[9.1, 1.1], [2, 2]], "train0": [[0.1, 10.02]]}
    videos = {v: {"duration": 10, "timestamps": t, "sentences": ["x"] * len(t)} for v, t in second.items()}
    (tmp_path / "second.json").write_text(json.dumps(videos))
    assert "1 overlong" in command("--split val=val.json,second.json")[1]
    split = Records("out").split("val")
    assert split.ids == ["train0", "val0", "val1"]
    assert split[2].sentences[0] == "A val clip."
    files = [read_annotations(name) for name in ("val.json", "second.json")]
    assert split.references() == [{v: list(a.events) for v, a in file.items()} for file in files]
    assert split.references()[1]["val1"][0] == Event(9.1, 1.1, "x")


def test_durations_come_from_extract_or_the_row_rate(command, tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + "train0.mp4,0,1,x\ntrain1.mp4,0,1,y\n")
    (tmp_path / "features/train0.meta.json").write_text('{"duration": 7.5}')
    (tmp_path / "features/origin.json").write_text('{"encoder": "e", "fps": 1}')
    status, _, messages = command("--split test=a.csv")
    assert status == 1 and "video train1" in messages and "--row-rate" in messages
    assert command("--split test=a.csv --row-rate 0.5")[0] == 0
    assert [video.duration for video in Records("out").split("test")] == [7.5, 6]
    assert Records("out").manifest.feature_origin == {"encoder": "e", "fps": 1}


def test_videos_are_held_out_when_there_is_no_val(command):
    _, printed, messages = command("--split train=train.json --hold-out 0.4")
    assert "holding out 2 of the 5" in messages and "held out from train" in printed
    records = Records("out")
    train, val = records.split("train"), records.split("val")
    assert sorted(train.ids + val.ids) == [f"train{i}" for i in range(5)]
    assert sorted(val.references()[0]) == val.ids
    assert val.ids[0][-1] not in records.vocabulary.words


def test_one_video_is_not_its_own_validation(command, tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + "train0,0,1,x\n")
    assert "too few videos" in command("--split train=a.csv --row-rate 1")[2]
    assert list(Records("out").manifest.splits) == ["train"]


@pytest.mark.parametrize("spelling", ["train1", "v_train1", "clips/train1.mp4"])
def test_a_video_in_both_train_and_val_is_refused_by_name(command, tmp_path, spelling):
    (tmp_path / "a.csv").write_text(HEADER + f"val0,0,1,x\n{spelling},0,1,x\n")
    status, _, messages = command("--split train=train.json --split val=a.csv --row-rate 1")
    assert status == 1 and "in both train and val" in messages and "train1" in messages
    assert not (tmp_path / "out").exists()


def test_unlabelled_videos(command):
    assert "test: 2 videos, unlabelled" in command("--split train=train.json --split test --row-rate 1")[1]
    split = Records("out").split("test")
    assert (split.ids, split[0].segments.shape, split.references()) == (["val0", "val1"], (0, 2), [])


def test_model_labels_are_marked(command, tmp_path):
    results = {"val0": [{"timestamp": [0, 1], "sentence": "x"}]}
    extra = {"durations": {"val0": 3}, "labels": "model-labelled"}
    (tmp_path / "a.json").write_text(json.dumps({"results": results, "dvc_tf": extra}))
    assert "1 event, model-labelled" in command("--split train=a.json --hold-out 0")[1]
    assert Records("out").manifest.splits["train"].labels == "model-labelled"


def test_a_folder_of_drafts_is_counted_by_event(command, tmp_path):
    (tmp_path / "drafts").mkdir()
    for video, marks in {"val0": {}, "val1": {"labelled_by": "person", "checked": True}}.items():
        results = {video: [{"timestamp": [0, 1], "sentence": "x"} | marks]}
        extra = {"durations": {video: 3}, "labels": "model-labelled"}
        (tmp_path / f"drafts/{video}.json").write_text(json.dumps({"results": results, "dvc_tf": extra}))
    printed = command("--split train=train.json,drafts --hold-out 0")[1]
    assert "12 events, 1 model-labelled, 1 labelled by a person, 1 checked" in printed
    assert Records("out").manifest.splits["train"].labels is None


def test_repeated_rows_and_further_files_give_an_event_more_sentences(command, tmp_path):
    (tmp_path / "a.csv").write_text(
        HEADER + "train0,0,4,one\ntrain0,50,60,outside\ntrain0,4,6,two\ntrain0,0,4,three\n"
    )
    (tmp_path / "b.csv").write_text(HEADER + "train0.mp4,0:00,0:04,four\ntrain0.mp4,1,2,apart\n")
    assert "2 events, 4 sentences" in command("--split train=a.csv,b.csv --hold-out 0 --row-rate 0.2")[1]
    records = Records("out")
    video = records.split("train")[0]
    assert (video.sentences, video.references(1)) == (("one", "two"), ("two",))
    assert [*map(records.vocabulary.decode, video.reference_tokens(0))] == ["one", "three", "four"]
    assert [len(file["train0"]) for file in records.split("train").references()] == [4, 2]


def test_label_options_chapters_and_joined_features(command, tmp_path):
    (tmp_path / "more").mkdir()
    for video in ("val0", "val1"):
        np.save(tmp_path / f"more/{video}_clip.npy", np.ones((9, 2)))
    (tmp_path / "features/val1.meta.json").write_text('{"duration": 7.5}')
    (tmp_path / "val1.txt").write_text("0:00 Intro\n0:05 Outro\n")
    (tmp_path / "val0.csv").write_text("First,Last,Note\n25,100,x\n")
    options = (
        "--columns start=First,end=Last,sentence=Note --fps 25 --features more --join-features --row-rate 1"
    )
    assert command(f"--split val=val0.csv,val1.txt {options}")[0] == 0
    split = Records("out").split("val")
    assert [video.segments.tolist() for video in split] == [[[1, 4]], [[0, 5], [5, 7.5]]]
    assert split[0].features.shape == (9, 6)


def test_proposals_are_stored(command, tmp_path):
    (tmp_path / "p.json").write_text('{"v_val0": [[1, 12, 0.5], [11, 12, 0.75], [3, 2, 0.25]]}')
    _, printed, messages = command("--split val=val.json --proposals p.json")
    video = Records("out").split("val")[0]
    assert (video.proposals.tolist(), video.proposal_scores.tolist()) == ([[1, 10], [2, 3]], [0.5, 0.25])
    assert "1 of 2 videos have no proposals" in messages and "1 proposals with no length" in printed
    assert "none of its 1 video ids" in command("--split train=train.json --proposals p.json")[2]


FAULTS = {
    "no features": os.remove,
    "width 3, but the other videos have 4": lambda path: np.save(path, np.ones((2, 3))),
    "NaN": lambda path: np.save(path, np.full((2, 4), np.nan)),
    "cut short": lambda path: os.truncate(path, 130),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_video_stops_the_job_or_is_skipped(command, tmp_path, cause):
    FAULTS[cause]("features/train0.npy")
    status, printed, messages = command()
    assert (status, printed) == (1, "")
    assert all(part in messages for part in ("video train0", "train0.npy", cause, "--skip-bad"))
    assert len(messages.splitlines()) == 2
    assert not (tmp_path / "out").exists() or not content(tmp_path / "out")

    assert "1 video skipped" in command("--split train=train.json --split val=val.json --skip-bad")[1]
    split = Records("out").split("train")
    assert len(split) == 4 and cause in split.info.skipped["train0"] and "train0" in split.references()[0]

    before = content(tmp_path / "out")
    assert command()[0] == 1
    assert content(tmp_path / "out") == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--split train=broken.json", "broken.json: not valid JSON"),
        ("--split train=absent.json", "absent.json: cannot read it"),
        ("--split train.json", "expected NAME=FILE"),
        ("--split ../up=train.json", "a split's name"),
        ("--split train=frames.csv --row-rate 1", "times must be in seconds"),
        ("--split train=frames.csv --row-rate 0", "--row-rate must be"),
        ("--split train=frames.csv --text-rules das", "no caption with a word"),
        ("--split train=train.json --skipbad", "unrecognized arguments: --skipbad"),
        ("--split train=train.json --direct_num_workers=many", "invalid int value"),
        ("--split train=train.json --runner=DaskRunner", "needs a scheduler"),
        ("--split train=train.json --runner=Flunk", "Flunk"),
        ("--split train=train.json --out train.json", "also an input"),
    ],
)
def test_mistakes_get_a_message(command, tmp_path, arguments, message):
    (tmp_path / "broken.json").write_text("{")
    (tmp_path / "frames.csv").write_text(HEADER + "train0,250,900,1\n")
    status, _, messages = command(arguments)
    assert status == 1 and message in messages


def test_the_same_input_gives_the_same_bytes(tmp_path):
    features, splits = write_sample(tmp_path, videos=230)
    first = preprocess(features, splits, tmp_path / "a", beam_args=RUNNER)
    assert len(first.splits["train"].shards) == 3
    preprocess(features, splits, tmp_path / "b", beam_args=["--runner=BundleBasedDirectRunner"])
    assert content(tmp_path / "a") == content(tmp_path / "b")
    np.save(features / "train7.npy", np.load(features / "train7.npy") + 1)
    assert preprocess(features, splits, tmp_path / "a", beam_args=RUNNER).fingerprint != first.fingerprint


def test_features_in_a_folder_whose_name_is_not_utf8(sample, tmp_path):
    folder = sample[0].rename(tmp_path / os.fsdecode(b"caf\xe9"))
    manifest = preprocess(folder, {"val": tmp_path / "val.json"}, tmp_path / "out", beam_args=RUNNER)
    assert manifest.splits["val"].videos == 2


def test_features_of_another_data_set_are_refused_even_when_skipping(sample, tmp_path):
    (tmp_path / "ids.txt").write_text("x\ny\n")
    with pytest.raises(DvcError, match="its ids look like train0"):
        preprocess(
            sample[0], {"test": tmp_path / "ids.txt"}, tmp_path / "out", skip_bad=True, beam_args=RUNNER
        )


def test_the_command_is_quiet_and_needs_no_tensorflow(sample, tmp_path):
    code = "import sys; from dvc_tf.cli.main import main; sys.exit(main() or 'tensorflow' in sys.modules)"
    arguments = ["preprocess", "--features", "features", "--split", "val=val.json", "--out", "out", *RUNNER]
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
def test_official_activitynet_annotations(real_data, tmp_path):
    files = {name: real_data / f"activitynet/{name}.json" for name in ("train", "val_1", "val_2")}
    ids = {video for path in files.values() for video in json.loads(path.read_text())}
    np.savez(tmp_path / "random.npz", **dict.fromkeys(ids, np.random.default_rng(0).random((2, 3))))
    splits = {"train": files["train"], "val": [files["val_1"], files["val_2"]]}
    manifest = preprocess(tmp_path / "random.npz", splits, tmp_path / "out", beam_args=RUNNER)
    train = manifest.splits["train"]
    assert (train.videos, train.events) == (10_009, 37_421)
    assert train.repairs == {"reversed": 2, "empty": 2, "overlong": 261}
    split = Records(tmp_path / "out").split("train")
    assert np.float32([150.31, 173.44]).tolist() in split[split.ids.index("v_rhOtqArO-3Y")].segments.tolist()
    assert [len(file) for file in Records(tmp_path / "out").split("val").references()] == [4917, 4885]
