"""A search or a draft that is made again under a name which already has corrections."""

import json
from pathlib import Path

import pytest

from dvc_tf.editor.files import drafts
from dvc_tf.errors import DvcError
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.timeline import Event
from tests.editor.running import saved


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def search(more=(), **matched):
    found = [{"video": v, "timestamp": [1, 2], "score": 0.7, "matched": s} for v, s in matched.items()]
    Path("results.json").write_text(json.dumps([result | dict(more) for result in found]))


def table(path="draft.csv", **sentences):
    Path(path).parent.mkdir(exist_ok=True)
    rows = "".join(f"{video},1,2,{sentence}\n" for video, sentence in sentences.items())
    Path(path).write_text("video,start,end,sentence\n" + rows)


def shown(labels):
    return {
        v: draft.version(name).video.events[0].sentence for v, (name, draft) in drafts(labels, {}).items()
    }


def write(draft, video, sentence):
    draft.save(video, (Event(1, 2, sentence, labelled_by="person"),), draft.version(video).revision)


def correct(labels, video, sentence):
    write(drafts(labels, {})[video][1], video, sentence)


def as_of_an_earlier_release(path):
    stored = json.loads(Path(path).read_text())
    stored["dvc_tf"].pop("corrects_digest", None)
    Path(path).write_text(json.dumps(stored))


@pytest.mark.parametrize("new", [{"a": "soup"}, {"b": "soup"}], ids=["the same video", "another"])
def test_a_new_search_is_shown_and_the_old_corrections_are_kept(new, caplog):
    search(a="dog")
    correct("results.json", "a", "mine")
    old = Path("results.reviewed.json").read_bytes()
    search(**new)
    assert shown("results.json") == new and "of an earlier search" in caplog.text
    assert Path("results.reviewed.json").read_bytes() == old
    [video] = new
    correct("results.json", video, "first"), correct("results.json", video, "second")
    assert shown("results.json") == {video: "second"}
    assert [backup.read_bytes() for backup in Path().glob("*.bak*")] == [old]


def test_the_same_results_keep_their_corrections():
    search(a="dog")
    correct("results.json", "a", "mine")
    search(a="soup")
    shown("results.json")
    search({"clip": "clips/dog.mp4", "score": 0.71}, a="dog")
    assert shown("results.json") == {"a": "mine"}


def test_a_search_that_finds_nothing_shows_no_old_results():
    search(a="dog")
    correct("results.json", "a", "mine")
    search()
    with pytest.raises(DvcError, match="names no video"):
        shown("results.json")


def test_an_editor_left_open_on_the_old_search_overwrites_nothing():
    search(a="dog")
    _, old = drafts("results.json", {})["a"]
    search(a="soup")
    write(old, "a", "of the dog")
    assert shown("results.json") == {"a": "soup"}
    correct("results.json", "a", "of the soup")
    assert saved("results.reviewed.json.bak")[0][2] == "of the dog"


@pytest.mark.parametrize("new", [{"a": "soup"}, {"a": "dog", "b": "soup"}, {"c": "soup"}])
def test_an_earlier_releases_review_opens_until_its_results_are_plainly_others(new):
    search(a="dog", b="puppy")
    correct("results.json", "a", "mine")
    as_of_an_earlier_release("results.reviewed.json")
    assert shown("results.json") == {"a": "mine", "b": "puppy"}
    search(**new)
    assert shown("results.json") == new


@pytest.mark.parametrize(
    ("labels", "file"),
    [("draft.csv", "draft.csv"), ("drafts", "drafts/draft.csv")],
    ids=["a file", "a folder"],
)
def test_a_new_draft_is_shown_but_for_the_corrected_videos(labels, file):
    table(file, a="old", b="old", gone="old")
    correct(labels, "a", "mine"), correct(labels, "gone", "mine too")
    table(file, a="new", b="new", c="new")
    expected = {"a": "mine", "b": "new", "c": "new", "gone": "mine too"}
    assert shown(labels) == expected
    correct(labels, "c", "later")
    assert shown(labels) == expected | {"c": "later"}


def test_a_folder_gives_the_new_draft_but_for_the_corrected_videos():
    table("drafts/draft.csv", a="old", b="old")
    correct("drafts/draft.csv", "a", "mine")
    table("drafts/draft.csv", a="new", b="new")
    assert {v: t.events[0].sentence for v, t in read_annotations("drafts").items()} == {
        "a": "mine",
        "b": "new",
    }


def test_what_was_typed_into_the_reviewed_file_outlives_a_new_draft():
    table("drafts/draft.csv", a="old", b="stale")
    correct("drafts/draft.csv", "a", "mine")
    reviewed = Path("drafts/draft.reviewed.json")
    reviewed.write_text(reviewed.read_text().replace("stale", "typed"))
    table("drafts/draft.csv", a="new", b="new", c="new")
    assert shown("drafts/draft.csv") == {"a": "mine", "b": "typed", "c": "new"}
    with pytest.raises(DvcError, match="video b: both"):
        read_annotations("drafts")


def test_an_earlier_releases_review_of_a_draft_opens_as_it_is():
    table(a="old", b="old")
    correct("draft.csv", "a", "mine")
    as_of_an_earlier_release("draft.reviewed.json")
    table(a="new", b="new", c="new")
    assert shown("draft.csv") == {"a": "mine", "b": "old"}


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_text("?")], ids=["gone", "damaged"])
def test_corrections_open_without_their_draft(spoil):
    table(a="old")
    correct("draft.csv", "a", "mine")
    spoil(Path("draft.csv"))
    assert shown("draft.csv") == {"a": "mine"}
