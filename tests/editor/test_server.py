import json
import os
import re
import socket

import av
import pytest
import urllib3

import dvc_tf
from dvc_tf.media.decode import frames_at, probe
from dvc_tf.media.playable import Playable
from tests.editor.running import project, saved, serving
from tests.media.films import film, number_of

NEW = [{"timestamp": [1, 2], "sentence": "new", "labelled_by": "person"}]


def ask(address, method, path, **options):
    base, token = address.split("/?")
    return urllib3.request(method, f"{base}/{path}?{token}", **options)


def origin(address):
    return address.partition("/?")[0]


def videos(address):
    page = ask(address, "GET", "").data.decode()
    return json.loads(re.search(r'application/json">(.*)</script>', page)[1])["videos"]


def revision(address, index=0):
    return videos(address)[index]["revision"]


def route(address, index=0):
    return f"videos/{videos(address)[index]['id']}"


def put(address, events=NEW, index=0, **headers):
    headers = {"Origin": origin(address), "If-Match": revision(address, index)} | headers
    return ask(address, "PUT", f"{route(address, index)}/events", json=events, headers=headers).status


def test_only_the_own_page_changes_only_the_version_that_it_saw(tmp_path):
    project(tmp_path)
    draft = tmp_path / "draft.json"
    first = draft.read_bytes()
    with serving(tmp_path) as address:
        assert address.startswith("http://127.0.0.1:")
        assert [put(address, Origin=other) for other in ("http://example.test", "null", "")] == [403] * 3
        assert urllib3.request("GET", address, headers={"Host": "example.test"}).status == 400
        for bad in ({}, [{"timestamp": [0, 1e30], "sentence": ""}], [NEW[0] | {"sentence": "a" * 10_001}]):
            assert put(address, bad) == 400
        assert draft.read_bytes() == first
        seen = revision(address)
        draft.write_bytes(first.replace(b"noise", b"by hand"))
        assert put(address, **{"If-Match": seen}) == 412 and put(address, index=1) == 204
        assert saved(draft)[2][2] == "by hand" and b"model-labelled" not in draft.read_bytes()

        part = ask(address, "GET", f"{route(address)}/video", headers={"Range": "bytes=10-19"})
        assert (part.status, part.data) == (206, (tmp_path / "videos/a.mp4").read_bytes()[10:20])
        for path in ("draft.json", "videos/a.mp4/video", "videos/0/video"):
            assert ask(address, "GET", f"{path}").status == 404


def test_other_labels_stay_untouched_and_drafts_are_saved_each_in_its_file(tmp_path):
    project(tmp_path)
    [table] = dvc_tf.convert(tmp_path / "draft.json", tmp_path / "labels.csv")
    with serving(tmp_path, "labels.csv") as address:
        assert put(address) == 204
    assert saved(table) == saved(tmp_path / "draft.json")
    assert saved(tmp_path / "labels.reviewed.json") == [(1, 2, "new", "person", False)]

    a, b = dvc_tf.convert(table, tmp_path / "drafts", format="json")
    with serving(tmp_path, "drafts") as address:
        assert put(address, index=1) == 204
    assert saved(a) == saved(table) and saved(b, "b") == saved(tmp_path / "drafts", "b") != saved(table, "b")


def test_nothing_is_read_or_changed_without_the_token(tmp_path):
    project(tmp_path)
    with serving(tmp_path) as address, serving(tmp_path) as second:
        base = origin(address)
        headers = {"Origin": base, "If-Match": revision(address)}
        video = route(address)
        routes = ["GET ", "GET revisions", f"GET {video}", f"GET {video}/events", f"GET {video}/video"]
        routes += [f"POST {video}/prepare", f"PUT {video}/events"]
        for method, path in (line.split(" ") for line in routes):
            for query in ("", "?token=", "?token=%C3%A9", f"?{second.partition('?')[2]}"):
                answer = urllib3.request(method, f"{base}/{path}{query}", json=NEW, headers=headers)
                assert answer.status == 403 and "Set-Cookie" not in answer.headers
        cookie = urllib3.request("GET", address).headers["Set-Cookie"]
        assert "HttpOnly" in cookie and len(saved(tmp_path / "draft.json")) == 4
        headers["Cookie"] = cookie.partition(";")[0]
        assert urllib3.request("PUT", f"{base}/{video}/events", json=NEW, headers=headers).status == 204


def test_a_mixed_folder_is_read_with_all_its_corrections_afterwards(tmp_path):
    project(tmp_path)
    folder = tmp_path / "labels"
    a, b = dvc_tf.convert(tmp_path / "draft.json", folder, format="json")
    dvc_tf.convert(b, folder / "b.srt")
    dvc_tf.convert(b, folder / "c.srt")
    os.remove(b)
    with serving(tmp_path, "labels") as address:
        assert put(address, [], 0) == put(address, [], 1) == 204
    (folder / "a.txt").write_text("0:01.0 - 0:02.0  an old draft\n")
    assert (
        saved(a) == saved(folder) == saved(folder, "b") == saved(tmp_path / "labels.reviewed.json", "b") == []
    )
    assert len(saved(folder, "c")) == 1
    with serving(tmp_path, "labels") as address:
        assert put(address, index=2) == 204
    assert (saved(folder, "b"), saved(folder, "c")) == ([], [(1, 2, "new", "person", False)])


def test_an_address_names_one_video_of_one_source(tmp_path):
    project(tmp_path)
    dvc_tf.convert(tmp_path / "draft.json", tmp_path / "drafts", format="json")
    with serving(tmp_path, "drafts/b.json") as alone, serving(tmp_path, "drafts") as together:
        assert route(alone) == route(together, 1)
        with serving(tmp_path) as other:
            assert videos(other)[1]["name"] == "b"
            assert ask(other, "GET", f"{route(alone)}/events").status == 404
        (tmp_path / "drafts/a.json").write_text("{")
        assert ask(together, "GET", f"{route(together)}/events").status == 422
        assert put(together, index=1) == 204


def test_a_taken_port_is_named(tmp_path):
    project(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(dvc_tf.DvcError, match="--port"):
        dvc_tf.review(tmp_path / "draft.json", tmp_path / "videos", port=taken.getsockname()[1])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("late.mp4", {"times": [5 + index / 10 for index in range(30)]}),
        ("surround.mkv", {"sound": ("ac3", 3)}),
        ("broadcast.ts", {"codec": "mpeg2video", "sound": ("mp2", 3)}),
        ("old.flv", {"codec": "flv"}),
    ],
)
def test_a_copy_for_the_browser_shows_the_same_frames_at_the_same_times(tmp_path, name, options):
    playable = Playable(str(film(tmp_path / name, **options)), str(tmp_path / "copy.mp4"), recode=False)
    while playable.advance() < 1:
        pass
    with av.open(playable.path) as copy:
        assert [s.codec_context.name for s in copy.streams] == ["h264", *["aac"] * ("sound" in options)]
        assert abs(copy.start_time) < 100_000
    assert probe(playable.path).duration == pytest.approx(3, abs=0.15)
    assert [number_of(frame) for _, frame in frames_at(playable.path, [0.06, 1.56, 2.96])] == [0, 15, 29]
