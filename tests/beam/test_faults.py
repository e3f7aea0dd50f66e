import errno
import itertools
import os
import shutil

import pytest

from dvc_tf import storage
from dvc_tf.errors import DvcError
from tests.beam.jobs import JOBS
from tests.beam.sample import content, write_sample
from tests.storage import killed

each_job = pytest.mark.parametrize("name", JOBS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    write_sample(folder)
    for name, job in JOBS.items():
        job(folder, folder / f"{name}-old", 0)
    return folder


@pytest.fixture
def out(folder, name, tmp_path):
    return shutil.copytree(folder / f"{name}-old", tmp_path / "out")


@each_job
@pytest.mark.parametrize("every", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_kill_at_any_step_leaves_the_old_output_or_the_new_and_a_rerun_finishes(
    folder, name, every, tmp_path
):
    """Every other run starts from the old output."""
    job, old = JOBS[name], folder / f"{name}-old"
    job(folder, tmp_path / "new", 1)
    versions = {"old": content(old), "new": content(tmp_path / "new")}
    by_manifest = {files["manifest.json"]: version for version, files in versions.items()}
    seen = set()
    for step in itertools.count():
        out = tmp_path / str(step)
        if step % 2:
            shutil.copytree(old, out)
        was_killed = killed.at_step(out, step, job, folder, out, 1, every=every)
        left = content(out)
        version = by_manifest[left["manifest.json"]] if "manifest.json" in left else None
        assert version or step % 2 == 0
        assert versions.get(version, {}).items() <= left.items()
        seen.add(version)
        if not was_killed:
            break
        job(folder, out, 1)
        assert content(out) == versions["new"]
    assert seen == {None, "old", "new"} and left == versions["new"]


@each_job
def test_a_full_disk_at_any_write_harms_nothing(folder, name, out, monkeypatch, caplog):
    before = content(out)
    for room in itertools.count():
        writes = itertools.count()

        def fsync(_, room=room, writes=writes):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", fsync)
        try:
            JOBS[name](folder, out, 1)
            break
        except DvcError as error:
            assert str(error).startswith(str(out)) and str(error).endswith("the disk is full")
        assert content(out) == before
    assert room >= 4
    assert "Traceback" not in caplog.text


@each_job
def test_a_second_writer_is_refused(folder, name, out):
    before = content(out)
    with storage.locked(out), pytest.raises(DvcError, match="another command is writing"):
        JOBS[name](folder, out, 1)
    assert content(out) == before


@each_job
def test_the_same_command_mends_a_corrupt_shard(folder, name, out):
    before = content(out)
    (shard := next(out.glob("*.tfrecord"))).write_bytes(b"junk")
    JOBS[name](folder, out, 0)
    assert content(out) == before | {f"{shard.name}.bak": b"junk"}


@pytest.mark.parametrize("name", ["divide"])
def test_a_corrupt_shard_stops_the_division(folder, name, out, tmp_path):
    before = content(out)
    shard = next(shutil.copytree(folder / "preprocess-old", tmp_path / "preprocess-old").glob("*.tfrecord"))
    shard.write_bytes(shard.read_bytes()[::-1])
    with pytest.raises(DvcError, match=f"^{shard}: video train0: the shard is corrupt.* again$"):
        JOBS[name](tmp_path, out, 1)
    assert content(out) == before
