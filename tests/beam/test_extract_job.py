from beam_jobs import extract


def test_whatever_a_video_raises_it_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(extract.folder, "is_finished", lambda *_: False)
    monkeypatch.setattr(extract.features, "extract_features", lambda *_: [][0])
    [(number, cause)] = extract.ExtractVideo({}, str(tmp_path)).process((3, ("a", "a.ts")))
    assert number == 3 and cause.startswith("a.ts: ") and "IndexError" in cause
