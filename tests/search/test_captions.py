import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dvc_tf
from dvc_tf import storage
from dvc_tf.cli.main import main
from dvc_tf.editor.files import drafts
from dvc_tf.errors import DvcError
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.label_folder import reviewed_path
from dvc_tf.hub import minilm
from dvc_tf.moments import cache, sentences, words
from dvc_tf.timeline import Event
from tests.search.conftest import AXES, archive, captions

SOUP = (0, 9, "A man stirs the soup.")


def found(text, *paths, **options):
    return [(m.video, m.start, m.end, m.matched) for m in dvc_tf.search(text, paths, **options)]


def srt(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"1\n00:00:02,000 --> 00:00:05,000\n{text}\n", "utf-8")
    return path


def test_captions_and_speech_are_matched_by_meaning(tmp_path, encoded):
    speech = {"b": [(3.25, 3.5, "Shut the gate!")]}
    file = captions(tmp_path / "c.json", speech, a=[SOUP, (9, 12.5, "A puppy runs.")], b=[SOUP], c=[])
    assert found("dog", file) == [("a", 9, 12.5, "A puppy runs.")]
    assert found("door", file) == [("b", 3.25, 4.25, "Shut the gate!")]
    assert found("a giraffe", file) == []


def test_features_and_captions_of_one_name_are_ranked_together(tmp_path, encoded, text_side):
    rows = archive(tmp_path / "rows", **dict.fromkeys("abc", "." * 9 + "f" * 9), z="." * 18)
    puppy = (9, 18, "A puppy.")
    videos = {"a": [(9, 18, "Soup.")], "b.mp4": [SOUP, puppy], "z": [SOUP], "lone": [SOUP]}
    file = captions(tmp_path / "c.json", {"z": [(2, 4, "Our puppy is ill.")]}, **videos)
    first, *others = found("dog", rows, file)
    assert first == ("b", *puppy) and others[-1][0] == "a"
    assert sorted(others) == [("a", 9, 18, None), ("c", 9, 18, None), ("z", 2, 4, "Our puppy is ill.")]


def test_captions_can_speak_against_a_weak_picture_but_speech_cannot(tmp_path, encoded, text_side):
    rows = archive(tmp_path / "rows", a=np.array([0.075 * AXES[0] + AXES[1]] * 9))
    rows_alone = dvc_tf.search("dog", rows)
    assert found("dog", rows, captions(tmp_path / "c.json", a=[SOUP])) == []
    for file in (captions(tmp_path / "c.json", {"a": [SOUP]}, a=[]), srt(tmp_path / "a.srt", "Soup!")):
        assert rows_alone and found("dog", rows, file)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("okonkwo", "That is Okonkwo's."),
        ("a dog bites okonkwo", "Ask Okonkwo."),
        ("Alice and the dog", "Alice leaves."),
        ("4711", "Order no. 4711, please."),
        ("AB-123", "Its plate reads ab123."),
        ("1000 euros", "It costs 1,000 euros."),
        ("muller strasse", "Die Müller-Straße."),
        ("ИВАНОВ", "Иванов открывает дверь."),
        ("王小明", "今天王小明来了。"),
        ("王小明打开门", "今天王小明来了。"),
        ("철수", "철수가 왔다."),
        ("สมชาย", "คุณสมชายมาแล้ว"),
        ("محمد", "جاء مُحَمَّد"),
        ("राम", "राम घर गया।"),
        ("to be", "To be, or not."),
    ],
)
def test_exact_words_are_found_first(tmp_path, encoded, text_side, text, said):
    near = ["Order no. 47110.", "Иванова", "小王明天来", "रामायण", "A dog bites.", "Malice."]
    videos = {str(i): [(0, 9, near[i % len(near)])] for i in range(40)}
    file = captions(tmp_path / "c.json", {"7": [(20, 22, said)]}, **videos)
    results = found(text, file, archive(tmp_path / "rows", **{"7": "." * 30}), top=3)
    assert results[0] == ("7", 20, 22, said) and (len(results) == 1 or "dog" in text)


def test_a_name_that_is_found_is_not_followed_by_weak_pictures(tmp_path, encoded, text_side):
    rows = archive(tmp_path / "rows", b=np.array([0.08 * AXES[0] + AXES[1]] * 9))
    assert found("Snoopdog", rows) == [("b", 0, 9, None)]
    assert found("Snoopdog", rows, srt(tmp_path / "a.srt", "Snoopdog!")) == [("a", 2, 5, "Snoopdog!")]


def test_a_usual_word_is_no_name_for_opening_the_text(tmp_path, encoded):
    file = captions(tmp_path / "c.json", a=[(0, 2, "A young man, 2 m tall.")])
    assert found("Young giraffe", file) == found("2 giraffe", file) == []


def test_a_phrase_is_found_across_two_cues_but_not_across_two_videos(tmp_path, encoded):
    file = captions(tmp_path / "c.json", a=[(0, 2, "we are in"), (2, 4, "for it")], b=[(0, 2, "at last")])
    assert [result[1] for result in found("in for", file)] == [0, 2] and found("it at", file) == []


@given(st.lists(st.text(min_size=1, max_size=12), min_size=1, max_size=4), st.integers(0, 3))
def test_every_sentence_holds_itself(texts, index):
    tokens, index = [words.tokens(text) for text in texts], index % len(texts)
    flat = np.array([token for own in tokens for token in own], np.uint32)
    concordance = words.Concordance(flat, np.array([len(own) for own in tokens]))
    shares, exact = concordance.match(texts[index], lambda word: True)
    assert ((shares >= 0) & (shares <= 1)).all() and exact[index] == words.PHRASE * bool(tokens[index])


def test_sentences_are_encoded_once_and_a_correction_shows_at_once(tmp_path, encoded, kept, monkeypatch):
    file = captions(tmp_path / "c.json", a=[(0, 5, "A secret dog.")], b=[SOUP])
    assert found("puppy", file)
    captions(file, a=[(0, 5, "The front door.")], b=[SOUP])
    assert found("puppy", file) == [] and found("gate", file)
    monkeypatch.setattr(sentences, "_read", None)
    assert found("gate", file)
    assert [text for text in encoded if text.endswith(".")] == ["A secret dog.", SOUP[2], "The front door."]
    assert b"secret" not in next(kept.glob("*.sqlite")).read_bytes()


def test_a_file_that_was_just_written_is_not_trusted_by_its_time(tmp_path):
    assert sentences._stamp(str(srt(tmp_path / "a.srt", "A dog."))) is None


def test_a_build_that_is_interrupted_goes_on_where_it_was(tmp_path, encoded, monkeypatch):
    file = captions(tmp_path / "c.json", a=[SOUP], b=[(0, 5, "A dog.")])
    with monkeypatch.context() as patch, pytest.raises(KeyError):
        patch.setattr(words, "tokens", {SOUP[2]: [1]}.__getitem__)
        found("puppy", file)
    assert found("puppy", file) and encoded.count(SOUP[2]) == 1


def test_a_folder_is_read_as_it_is_now(tmp_path, encoded, kept, caplog):
    srt(tmp_path / "a.en.srt", "A dog."), srt(tmp_path / "a.de.srt", "Okonkwo kommt.")
    (tmp_path / "notes.txt").write_text("Feed the dog.")
    (tmp_path / "broken.json").write_text("{")
    dvc_tf.search("dog", tmp_path, out=tmp_path / "results.json")
    assert found("Okonkwo", tmp_path, out=tmp_path / "results.json") == [("a", 2, 5, "Okonkwo kommt.")]
    assert "broken.json" in caplog.text
    (tmp_path / "a.de.srt").unlink()
    assert found("Okonkwo", tmp_path) == [] and b"Okonkwo" not in next(kept.glob("*.sqlite")).read_bytes()
    with pytest.raises(DvcError, match=r"broken\.json: not valid JSON"):
        found("dog", tmp_path / "broken.json")


def test_corrections_replace_what_they_were_made_from(tmp_path, encoded):
    file = srt(tmp_path / "a.srt", "A dog.")
    event = {"timestamp": [2, 5], "sentence": "A door.", "labelled_by": "person"}
    with open(beside := reviewed_path(str(file)), "w") as stream:
        json.dump({"results": {"a": [event]}, "dvc_tf": {}}, stream)
    for path in (file, tmp_path, beside):
        assert found("dog", path) == [] and found("gate", path) == [("a", 2, 5, "A door.")]


def correct(labels, sentence):
    """As `review` does. Returns the file that it wrote."""
    name, draft = drafts(str(labels), {})["a"]
    draft.save(name, (Event(2, 5, sentence, labelled_by="person"),), draft.version(name).revision)
    return draft.path


def said(*paths):
    return [word for word in ("dog", "door", "soup", "giraffe") if found(word, *paths)]


def test_labels_of_one_name_are_searched_with_their_own_corrections(tmp_path, encoded):
    cues, table = srt(tmp_path / "a.srt", "A dog."), tmp_path / "a.csv"
    table.write_text("video,start,end,sentence\na,20,25,Soup.\n")
    assert correct(cues, "A door.").endswith("a.srt.reviewed.json")
    assert (said(cues), said(table), said(tmp_path)) == (["door"], ["soup"], ["door", "soup"])
    (tmp_path / "a.srt.reviewed.json").unlink()
    correct(table, "A giraffe.")
    assert (said(cues), said(table), said(tmp_path)) == (["dog"], ["giraffe"], ["dog", "giraffe"])
    assert said(srt(tmp_path / "a" / "a.srt", "Soup.").parent) == ["soup"]


def test_a_corrected_draft_does_not_hide_the_subtitles_beside_it(tmp_path, encoded):
    srt(tmp_path / "a.srt", "Soup.")
    correct(captions(tmp_path / "draft.json", a=[(2, 5, "A dog.")]), "A door.")
    assert said(tmp_path) == ["door", "soup"]


def test_the_corrections_of_a_folder_replace_only_its_labels(tmp_path, encoded):
    folder = srt(tmp_path / "said" / "a.srt", "A dog.").parent
    correct(folder, "A door.")
    captions(folder / "draft.json", a=[SOUP])
    assert said(folder) == ["door", "soup"]


@pytest.mark.parametrize("results", ["found.json", "a.json"])
def test_results_and_their_review_do_not_become_a_folders_labels(tmp_path, encoded, results):
    (tmp_path / "a.csv").write_text("video,start,end,sentence\na,2,5,A dog.\na,20,25,Soup.\n")
    before = read_annotations(tmp_path)
    dvc_tf.search("dog", tmp_path, out=tmp_path / results)
    assert read_annotations(tmp_path) == before
    correct(tmp_path / results, "A door.")
    assert said(tmp_path) == ["dog", "soup"] and read_annotations(tmp_path) == before


@pytest.mark.parametrize("name", ["rows/origin.json", "rows/a.meta.json", "a.reviewed.json"])
def test_results_replace_no_features_or_corrections(tmp_path, encoded, text_side, name):
    rows, cues = archive(tmp_path / "rows", a="...ddd"), srt(tmp_path / "a.srt", "A dog.")
    correct(cues, "A puppy.")
    before = (tmp_path / name).read_bytes()
    with pytest.raises(DvcError, match="give --out another"):
        found("dog", rows, cues, out=tmp_path / name)
    assert (tmp_path / name).read_bytes() == before


def test_namesakes_get_their_own_captions(tmp_path, encoded, text_side):
    rows = [archive(tmp_path / day, a="." * 9) for day in ("monday", "tuesday")]
    srt(rows[0] / "a.srt", "A door."), srt(rows[1] / "a.srt", "Soup.")
    assert found("soup", tmp_path) == found("soup", *rows) == [("tuesday/a", 2, 5, "Soup.")]


def test_a_cache_that_cannot_be_used(tmp_path, encoded, kept, monkeypatch, caplog):
    found("dog", file := srt(tmp_path / "a.srt", "A dog."))
    next(kept.glob("*.sqlite")).write_bytes(b"damaged" * 99)
    with pytest.raises(DvcError, match=r"sqlite: .* delete it"):
        found("dog", file)
    monkeypatch.setattr(cache, "usual_folder", lambda: file / "below a file")
    assert found("dog", file) and "XDG_CACHE_HOME" in caplog.text


def test_captions_are_never_replaced_by_results(tmp_path, encoded):
    file = captions(tmp_path / "c.json", a=[SOUP])
    for path in (file, tmp_path):
        with pytest.raises(DvcError, match="also an input"):
            found("soup", path, out=file)


def test_convert_reads_the_json(tmp_path, encoded, text_side, capsys):
    file = captions(tmp_path / "c.json", b=[(2, 4, "A dog, «Rex».")])
    assert main(["search", "dog", str(file), str(archive(tmp_path / "rows", a="...ddd")), "--json"]) == 0
    (tmp_path / "found.json").write_text(capsys.readouterr().out, "utf-8")
    results = json.loads(dvc_tf.convert(tmp_path / "found.json", format="json"))["results"]
    events = {name: (*own["timestamp"], own["sentence"]) for name, [own] in results.items()}
    assert events == {"b": (2, 4, "A dog, «Rex»."), "a": (3, 6, "Result 2")}


@pytest.mark.slow
def test_captions_in_an_object_store(tmp_path, encoded, s3):
    for text in ("A dog.", "A door."):
        storage.copy_file(srt(tmp_path / "a.srt", text), f"{s3}/said/a.srt")
        assert found(text, f"{s3}/said") == [("a", 2, 5, text)]


@pytest.mark.slow
def test_the_real_sentence_encoder(tmp_path):
    """The cosine is that of the publisher's ONNX export."""
    encoder = minilm.SentenceEncoder(minilm.find())
    rows = encoder(
        ["A puppy leaps into the water.", "a dog jumps into a pool", "and " * 126 + "A volcano erupts. " * 30]
    )
    assert rows[0] @ rows[1] == pytest.approx(0.722, abs=0.02)
    assert rows[2] @ encoder(["A volcano erupts."])[0] > 0.3, "the end of a long text counts"
    file = captions(tmp_path / "c.json", a=[SOUP, (9, 12, "A puppy leaps into the water.")])
    assert [result[1] for result in found("a dog jumps into a pool", file)] == [9]
    assert found("a volcano erupts", file) == []
