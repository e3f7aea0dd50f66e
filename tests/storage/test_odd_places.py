"""Special files, loops of links, what a kill leaves, and the ways of Windows."""

import errno
import fcntl
import os
import stat
import tempfile
from pathlib import Path

import pytest

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.storage.paths import temporary_name


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_special_files_are_named_and_never_opened(caplog):
    storage.write_bytes("f/b.mp4", b"")
    os.mkfifo("f/a.mp4"), os.symlink(os.devnull, "f/c.mp4"), os.symlink("nothing", "f/d.mp4")
    assert storage.list_files("f") == storage.list_files("f/") == ["b.mp4", "d.mp4"]
    assert caplog.text.count("a.mp4: left out") == caplog.text.count("c.mp4: left out") == 1
    for read in (storage.read_bytes, lambda path: storage.read_range(path, 0, 1)):
        with pytest.raises(DvcError, match=r"a\.mp4: cannot read it: it is not an ordinary file"):
            read("f/a.mp4")


def test_a_folder_is_listed_once_however_many_links_lead_to_it():
    for name in ("f/a", "f/real/b", "f/.store/c", "outside/d", "beside"):
        storage.write_bytes(name, b"")
    links = {"1": ".", "2": ".", "up": "..", "real/up": "..", "alias": "real", "shown": ".store"}
    for name, target in (links | {"out": "../outside", "out/back": "../f", "self": "self"}).items():
        os.symlink(target, f"f/{name}")
    assert storage.list_files("f") == ["a", "out/d", "real/b", "self", "shown/c"]


@pytest.mark.parametrize("place", ["local", "s3"])
def test_only_temporaries_that_nobody_uses_are_cleared_away(place, request):
    folder = request.getfixturevalue("s3") if place == "s3" else "f"
    journals = storage.join(folder, storage.JOURNALS)
    for dead in (storage.join(folder, "a.srt"), storage.join(journals, "results")):
        storage.write_bytes(storage.join(temporary_name(dead), "0.json"), b"")
    with storage.temporary(storage.join(journals, "results")) as live:
        storage.write_bytes(result := storage.join(live, "0.json"), b"")
        storage.check_targets([storage.join(folder, "a.srt")], [])
        names = [name for name in storage.list_files(folder) if not name.endswith(".lock")]
        assert [storage.join(folder, name) for name in names] == [result]
    assert not storage.list_files(folder)


def test_a_locked_folder_is_cleared_to_any_depth():
    storage.write_bytes(temporary_name("f/logs/stage/epochs.jsonl"), b"")
    with storage.locked("f"):
        assert storage.list_files("f") == [".lock"]


def test_a_scratch_folder_is_private_and_clears_away_those_of_the_dead(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    os.mkdir(dead := temporary_name(tmp_path / "dvc-tf"))
    with storage.temporary_folder() as first, storage.temporary_folder():
        assert stat.S_IMODE(os.stat(first).st_mode) == 0o700 and not os.path.exists(dead)
    assert not os.listdir(tmp_path)


def test_a_disk_without_locks_is_still_written_to(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "no locks")

    monkeypatch.setattr(fcntl, "flock", refuse)
    storage.check_targets(["f/a"], []), storage.write_bytes("f/a", b"1")
    assert storage.list_files("f") == ["a"]


def test_a_dead_commands_lock_in_an_object_store_is_taken_over(s3, monkeypatch, caplog):
    monkeypatch.setattr("dvc_tf.storage.locks.LEASE_SECONDS", 0)
    storage.write_bytes(f"{s3}/.a.json.lock", b"someone")
    with storage.taking_turns(f"{s3}/a.json"):
        assert storage.read_bytes(f"{s3}/.a.json.lock") != b"someone" and "seems to be dead" in caplog.text
    assert not storage.list_files(s3)


def test_a_backup_is_made_as_windows_allows(monkeypatch):
    """It syncs no file that is open for reading, and renames none while a scanner has it open."""
    sync, replace, scanned = os.fsync, os.replace, set()

    def strict_sync(descriptor):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "Bad file descriptor")
        sync(descriptor)

    def busy_at_first(source, target):
        if source not in scanned:
            scanned.add(source)
            error = PermissionError(errno.EACCES, "in use")
            error.winerror = 32
            raise error
        replace(source, target)

    monkeypatch.setattr(os, "fsync", strict_sync), monkeypatch.setattr(os, "replace", busy_at_first)
    Path("a").write_bytes(b"mine"), os.chmod("a", 0o400)
    storage.write_bytes("a", b"ours")
    assert (Path("a").read_bytes(), Path("a.bak").read_bytes()) == (b"ours", b"mine")
    assert stat.S_IMODE(os.stat("a.bak").st_mode) == 0o400
