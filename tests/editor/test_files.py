"""Labels that differ only in their extension each have corrections of their own."""

import json
import os

import pytest

from dvc_tf.editor.files import drafts
from dvc_tf.errors import DvcError
from dvc_tf.timeline import Event
from tests.editor.running import saved

LABELS = {
    "big.csv": "video,start,end,sentence\nbig,1,2,table\nbig,3,4,row\n",
    "big.srt": "1\n00:00:05,000 --> 00:00:06,000\ncue\n\n2\n00:00:07,000 --> 00:00:08,000\nline\n",
}
FIRST = {"big.csv": "table", "big.srt": "cue"}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put_down(name, text=None):
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    with open(name, "w") as file:
        file.write(text or LABELS[name])


def opened(labels):
    return drafts(labels, {})["big"][1]


def said(labels):
    return [event.sentence for event in opened(labels).version("big").video.events]


def add(draft, sentence):
    video, revision = draft.version("big")
    draft.save("big", (*video.events, Event(9, 10, sentence, labelled_by="person")), revision)


def test_two_reviews_at_once_write_two_files():
    for name in LABELS:
        put_down(name)
    for name, draft in {name: opened(name) for name in reversed(LABELS)}.items():
        add(draft, name)
    assert [said(name) for name in LABELS] == [["table", "row", "big.csv"], ["cue", "line", "big.srt"]]
    assert saved("big.srt.reviewed.json", "big")[-1][2] == "big.srt"


@pytest.mark.parametrize("noted", [True, False], ids=["today's", "an earlier release's"])
@pytest.mark.parametrize(("first", "second"), [("big.csv", "big.srt"), ("big.srt", "big.csv")])
def test_corrections_stay_with_their_labels_when_a_namesake_arrives(first, second, noted):
    put_down(first)
    add(opened(first), "mine")
    if not noted:
        with open("big.reviewed.json") as file:
            put_down("big.reviewed.json", json.dumps(json.load(file) | {"dvc_tf": {"format_version": 1}}))
    put_down(second)
    assert said(second)[0] == FIRST[second]
    add(opened(second), "other")
    assert said(first)[::2] == [FIRST[first], "mine"] and said(second)[::2] == [FIRST[second], "other"]


def test_corrections_that_are_renamed_with_their_labels_are_found():
    put_down("big.csv")
    add(opened("big.csv"), "mine")
    os.rename("big.csv", "new.csv"), os.rename("big.reviewed.json", "new.reviewed.json")
    put_down("big.csv")
    assert said("new.csv")[-1] == "mine"


def test_a_folder_does_not_take_a_files_corrections():
    put_down("big.csv")
    add(opened("big.csv"), "mine")
    put_down("big/big.srt", LABELS["big.srt"])
    with pytest.raises(DvcError, match=r"rename it to big\.csv\.reviewed\.json"):
        opened("big")
    os.rename("big.reviewed.json", "big.csv.reviewed.json")
    add(opened("big"), "other")
    assert (said("big.csv"), said("big")) == (["table", "row", "mine"], ["cue", "line", "other"])
