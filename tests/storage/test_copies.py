"""Whose a file is survives a copy, and so does what a person changed."""

import os
import shutil
import subprocess
from pathlib import Path

import google_crc32c
import pytest

from dvc_tf import storage
from dvc_tf.storage.paths import SEALS

FILES = {"a.srt": b"1\n00:00:01,000 --> 00:00:02,000\nx\n", "é.csv": b"a,b\r\n", "deep/w.npz": b"PK\0\r\n\n"}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def elsewhere(monkeypatch, tmp_path):
    """Goes on as on another machine."""
    return lambda: monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another home"))


def write(folder, more=b""):
    for name, data in FILES.items():
        storage.write_bytes(storage.join(folder, name), data + more)


def backups(folder):
    return [name for name in storage.list_files(folder) if ".bak" in name]


def through_git():
    if not shutil.which("git"):
        pytest.skip("needs Git")
    settings = ["user.name=a", "user.email=a@example.org", "core.autocrlf=true", "core.safecrlf=false"]
    git = ["git", *(word for setting in settings for word in ("-c", setting))]
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for words in ("init old", "-C old add .", "-C old commit -m x", "clone old new"):
        subprocess.run([*git, *words.split()], check=True, capture_output=True, env=environment)
    assert b"\r\n" in Path("new/a.srt").read_bytes()


COPIES = {
    "cp": lambda: shutil.copytree("old", "new", copy_function=shutil.copyfile),
    "zip": lambda: shutil.unpack_archive(shutil.make_archive("all", "zip", "old"), "new"),
    "git": through_git,
}


@pytest.mark.parametrize("copy", COPIES)
def test_a_copied_folder_is_ours_on_any_machine_but_for_what_was_changed(copy, elsewhere):
    write("old")
    storage.write_bytes("old/edited.txt", b"ours\n"), Path("old/edited.txt").write_bytes(b"mine\n")
    storage.write_bytes("old/reviewed.json", b"{}\n", by_person=True)
    COPIES[copy](), elsewhere()
    assert storage.is_ours("new/reviewed.json", by_person=True)
    write("new", b"more")
    storage.write_bytes("new/edited.txt", b"2"), storage.write_bytes("new/reviewed.json", b"2")
    assert backups("new") == ["edited.txt.bak", "reviewed.json.bak"]


def test_a_file_that_is_copied_alone_is_ours_even_after_its_original_is_replaced():
    write("old"), os.mkdir("new"), shutil.copyfile("old/a.srt", "new/a.srt"), write("old", b"more")
    write("new", b"other")
    assert not backups("new")


def test_seals_do_not_pile_up_and_need_no_home(monkeypatch):
    Path("file").touch(), monkeypatch.setenv("XDG_STATE_HOME", os.path.abspath("file/state"))
    for number in range(4):
        storage.write_bytes("f/a", b"%d" % number), storage.write_bytes("f/b", b"%d" % number)
    storage.discard("f/b")
    assert storage.list_files("f") == ["a"] and len(os.listdir(Path("f", SEALS))) == 1


def test_in_a_binary_file_every_byte_counts():
    write("f"), Path("f/deep/w.npz").write_bytes(FILES["deep/w.npz"].replace(b"\r", b""))
    assert not storage.is_ours("f/deep/w.npz")


def sealed_in_time(path, data, by=b""):
    """As the second release wrote a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    seal = 1 + google_crc32c.value(by + path.name.encode() + data) % (10**9 - 1)
    os.utime(path, ns=(0, 1_700_000_000 * 10**9 + seal))


def test_seals_in_the_modification_time_are_known_and_migrated(elsewhere):
    for name in ("run/w.npz", "run/logs/e.jsonl", "run/edited.json", "out/a.srt", "out/b.srt"):
        sealed_in_time(Path("old", name), b"1")
    sealed_in_time(Path("old/out/c.json"), b"1", b"person/")
    Path("old/run/.lock").touch(), Path("old/run/edited.json").write_bytes(b"mine")
    storage.write_bytes("old/out/b.srt", b"2")
    storage.check_targets(["old/out/a.srt", "old/out/c.json"], [])
    with storage.locked("old/run"):
        pass
    COPIES["cp"](), elsewhere()
    assert storage.is_ours("new/out/c.json", by_person=True)
    for name in storage.list_files("new"):
        if not name.endswith(".lock"):
            storage.write_bytes(f"new/{name}", b"3")
    assert backups("new") == ["out/c.json.bak", "run/edited.json.bak"]


def test_a_folder_that_is_synced_to_an_object_store_is_ours_there(s3, elsewhere):
    import boto3

    write("old"), elsewhere()
    for file in filter(Path.is_file, Path("old").rglob("*")):
        boto3.client("s3").put_object(Bucket=s3[5:], Key=file.as_posix(), Body=file.read_bytes())
    write(f"{s3}/old", b"more")
    assert storage.list_files(f"{s3}/old") == sorted(FILES)


def test_an_object_that_is_edited_with_its_metadata_kept_is_a_persons(s3):
    import boto3

    client, place = boto3.client("s3"), {"Bucket": s3[5:], "Key": "a.srt"}
    storage.write_bytes(f"{s3}/a.srt", b"ours")
    client.put_object(**place, Body=b"mine", Metadata=client.head_object(**place)["Metadata"])
    storage.write_bytes(f"{s3}/a.srt", b"new")
    assert storage.read_bytes(f"{s3}/a.srt.bak") == b"mine"


def test_an_object_has_its_content_type(s3):
    import boto3

    kinds = {"a.HTML": "text/html; charset=utf-8", "a.vtt": "text/vtt; charset=utf-8"}
    for name, kind in (kinds | {"a.json": "application/json", "a.npy": "application/octet-stream"}).items():
        storage.write_bytes(f"{s3}/{name}", b"x")
        assert boto3.client("s3").head_object(Bucket=s3[5:], Key=name)["ContentType"] == kind
