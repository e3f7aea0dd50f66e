import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf import progress, storage
from dvc_tf.cli.main import main
from dvc_tf.errors import DvcError
from dvc_tf.records.reader import Records
from dvc_tf.workflows.extract import extract
from tests.beam.sample import content
from tests.media.films import film
from tests.training import tiny


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def held(folder):
    return {name: storage.read_bytes(storage.join(folder, name)) for name in storage.list_files(folder)}


@given(st.lists(st.tuples(st.sampled_from(["write", "edit", "discard", "clear"]), st.binary(max_size=2))))
def test_all_that_a_person_wrote_is_kept_and_nothing_else(steps):
    storage.remove("f"), os.mkdir("f")
    path, theirs, current = Path("f/a"), set(), None
    for number, (step, data) in enumerate(steps):
        if step == "edit":  # Perhaps with the same size, and the time put back.
            before = path.exists() and path.stat()
            path.write_bytes(current := b"%dp" % number + data)
            if before:
                os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
            continue
        if step == "write":
            storage.write_bytes(path, b"%do" % number + data)
        else:
            getattr(storage, step)(path)
        if current and step != "discard":
            theirs, current = theirs | {current}, None
        assert {data for name, data in held("f").items() if name != "a"} == theirs
        assert not current or path.read_bytes() == current


def test_the_rule_holds_in_an_object_store(s3, caplog):
    import boto3

    def edit(data):
        boto3.client("s3").put_object(Bucket=s3.removeprefix("s3://"), Key="a [1]", Body=data)

    path = f"{s3}/a [1]"
    storage.write_bytes(path, b"1"), storage.write_bytes(path, b"2"), edit(b"mine")
    storage.discard(path), storage.write_bytes(path, b"3"), edit(b"mine too"), storage.clear(path)
    storage.write_bytes(f"{s3}/b/c", b"4"), storage.clear(f"{s3}/b")
    assert held(s3) == {"a [1].bak": b"mine", "a [1].bak2": b"mine too", "b/c": b"4"}
    assert f"kept as {path}.bak2" in caplog.text


def test_a_renamed_file_and_a_link_are_a_persons():
    storage.write_bytes("f/a", b"1"), os.rename("f/a", "f/b"), os.symlink("b", "f/c")
    storage.write_bytes("f/c", b"2"), storage.write_bytes("f/b", b"3")
    assert os.readlink("f/c.bak") == "b"
    assert held("f") == {"b": b"3", "b.bak": b"1", "c": b"2", "c.bak": b"3"}


def test_released_records_are_replaced_and_only_a_changed_shard_stays():
    with zipfile.ZipFile(Path(__file__).parents[1] / "endtoend/released/format-1.zip") as archive:
        archive.extractall()
    old, shard = content(Path("records")), next(Path("records").glob("val-*.tfrecord"))
    shard.write_bytes(changed := old[shard.name] + b"mine")
    new = content(tiny.records(Path("new"), ("a fox",), train=3))
    assert content(tiny.records(Path("records"), ("a fox",), train=3)) == new | {
        "manifest.json.bak": old["manifest.json"],
        shard.name: changed,
    }
    assert len(Records("records").split("train")) == 3


@pytest.mark.parametrize("length", [0, 50, -1])
def test_features_that_are_cut_short_are_extracted_again(length):
    video = film(Path("a.mp4"))
    extract(video, "f", encoder="pixels")
    whole = Path("f/a.npy").read_bytes()
    Path("f/a.npy").write_bytes(whole[:length])
    assert extract(video, "f").extracted == ("a",) and Path("f/a.npy").read_bytes() == whole


@pytest.fixture
def inputs():
    names = ["run/run.json", "run/weights-1.npz", "run/p.json", "model/1/saved_model.pb", "model/c.json"]
    for name in [*names, "labels/deep/a.srt", "f/a.npy", "f/a.meta.json", "all.json"]:
        storage.write_bytes(name, b"")
    os.symlink("run", "link"), os.link("all.json", "twin.json")
    return ["run", "model/", "labels", "f/a.npy", "all.json#val"]


def test_an_input_or_a_part_of_one_is_refused_and_a_result_beside_it_is_not(inputs):
    refused = "run link/run.json run/vocabulary.json run/weights-2.npz model/1/variables/x labels/deep/a.srt"
    for output in [*refused.split(), "f/a.meta.json", "f/origin.json", "f/../all.json", "twin.json"]:
        with pytest.raises(DvcError, match="also an input"):
            storage.check_outputs([output], inputs)
    storage.check_targets(["run/p.json", "model/c.json", "labels/new.json", "f/a.json", "run/model"], inputs)


def test_an_input_in_an_object_store_is_refused(s3):
    storage.write_bytes(f"{s3}/run/run.json", b"")
    storage.check_targets([f"{s3}/run/p.json"], [f"{s3}/run/"])
    with pytest.raises(DvcError, match="also an input"):
        storage.check_targets([f"{s3}/run/run.json"], [f"{s3}/run/"])


@pytest.mark.parametrize(
    "command",
    [
        "predict run --records records --split val --out run/run.json",
        "predict run --records records --split val --out records/manifest.json",
        "caption f/a.npy --model run --out run/vocabulary.json",
        "export run --out run",
        "train demo --records records --out records",
        "reproduce demo --records records --out records",
        "preprocess --features f --split train=all.json --out f",
        "extract all.json --out all.json",
    ],
)
def test_commands_refuse_their_inputs(command, inputs, capsys):
    tiny.records(Path("records"))
    before = held(".")
    assert main(command.split()) == 1 and "also an input" in capsys.readouterr().err
    assert held(".") == before


def test_no_control_character_of_a_name_reaches_the_terminal(capsys, monkeypatch):
    odd = "\x1b]0;x\x07\x9b2J\r\x08\nforged"
    shutil.copy(film(Path("v/a.mp4")), f"v/{odd}.txt"), Path(f"v/{odd}.mp4").touch()
    assert main(["extract", "v", "--out", "f", "--encoder", "pixels"]) == 1
    assert main(["extract", "v/a.mp4", "--out", odd.replace("\n", ""), "--encoder", "pixels"]) == 0
    with pytest.raises(SystemExit):
        main(["convert", "a", odd, "--out", "b"])
    out, err = capsys.readouterr()
    assert (out.count("\\u001b]0;x"), err.count("\\u001b]0;x")) == (1, 3)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.bar(odd, 2, postfix=odd) as bar:
        shown = str(bar)
    assert shown.isprintable() and (out + err).replace("\n", "").isprintable() and "\nforged" not in err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", [["--version"], ["--help"]])
def test_a_full_standard_output_is_one_line(arguments):
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "dvc_tf", *arguments]
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert ended.returncode == 1
    assert ended.stderr == "dvc-tf: error: standard output: cannot write it: the disk is full\n"
