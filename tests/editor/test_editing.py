"""What is typed is stored as typed or refused in words, and belongs to whoever wrote it."""

from dataclasses import replace

import pytest

from dvc_tf.formats.caption_files import read_captions
from dvc_tf.timeline import Event, Evidence, Timeline
from tests.editor.running import EVENTS, saved, serving
from tests.editor.using import restarted, saves, sentences, tap, text, with_control
from tests.formats.writing.browser import find, press, run, wait_for
from tests.formats.writing.drafts import write_draft
from tests.media.films import film


@pytest.mark.slow
def test_a_sentence_over_the_limit_is_refused_whole_and_in_words(browser, draft):
    long = "word " * 1200
    write_draft(draft, {"a": Timeline((Event(0, 2, long), Event(2, 4, long.upper())), 10.0)})
    first = draft.read_bytes()
    with serving(draft.parent) as address:
        browser.get(address)
        press(browser, "ENTER")
        with_control(browser, "a"), with_control(browser, "c"), press(browser, "RIGHT")
        with_control(browser, "v")
        assert find(browser, "textarea")[0].get_property("value") == long
        assert "12,000 characters" in text(browser, "output") and "10,000" in text(browser, "output")
        press(browser, "ENTER", "m")
        assert "12,000 characters" in text(browser, "output")
        saves(browser)
    assert draft.read_bytes() == first


@pytest.mark.slow
def test_times_can_be_typed_in_either_order(browser, draft):
    def enter(start, end):
        tap(browser, "input[name='0']")
        with_control(browser, "a")
        press(browser, start, "TAB", end, "ENTER")
        saves(browser)
        return saved(draft)[0][:2]

    film(draft.parent / "videos/a.mp4", 60, 1)
    write_draft(draft, {"a": Timeline((Event(30, 34.23, "a dog runs"),), 60.0)})
    with serving(draft.parent) as address:
        browser.get(address)
        assert enter("40", "50") == (40, 50)
        assert enter("49.99", "70") == (49.99, 60) and "ends at 60" in text(browser, "output")
        tap(browser, "input[name='1']")
        with_control(browser, "a")
        press(browser, "8", "ENTER")
        assert "start moved too" in text(browser, "output") and enter("2", "8") == (2, 8)
        tap(browser, "input[name='0']")
        press(browser, "END", "00", "ENTER")
        assert "between 0 and 60" in text(browser, "output")
        run(browser, "seek(20)")
        press(browser, "i", "o")
        assert "Move it first" in text(browser, "output")
        press(browser, "RIGHT", "o")
        saves(browser)
        assert saved(draft)[0][:2] == (20, 21)
        tap(browser, "input[name='1']")
        press(browser, "END", ".5")
        browser.refresh()
        wait_for(browser, lambda: saved(draft)[0][:2] == (20, 21.5))


@pytest.mark.slow
def test_a_sentence_that_is_changed_back_is_the_models_again(browser, draft):
    event = replace(EVENTS[0], unsure=True, evidence=(Evidence("a dog", 1),), labelled_by="model")
    write_draft(draft, {"a": Timeline((event,), 10.0)})
    with serving(draft.parent) as address:
        browser.get(address)
        press(browser, "ENTER", "x", "BACKSPACE")
        saves(browser)
        assert read_captions(draft).videos["a"].events == (event,)
        press(browser, "x")
        saves(browser)
        assert saved(draft)[0][3] == "person"
    with restarted(draft.parent, address) as address:
        browser.get(address)
        wait_for(browser, "shown.drafts.length")
        press(browser, "ENTER", "BACKSPACE")
        saves(browser)
    assert read_captions(draft).videos["a"].events == (event,)


def test_merged_sentences_are_a_persons_if_a_person_wrote_in_them(browser, draft):
    pairs = [("model", "person"), ("person", "model"), ("model", "model")]
    events = [Event(n, n + 1, f"s{n}", 0.5, labelled_by=by) for n, by in enumerate(sum(pairs, ()))]
    events += [Event(7, 8, "", labelled_by="person"), Event(8, 9, "alone", 0.5)]
    write_draft(draft, {"a": Timeline(tuple(events), 10.0)})
    with serving(draft.parent) as address:
        browser.get(address)
        press(browser, *["m", "DOWN"] * 4)
        saves(browser)
        assert sentences(browser) == ["s0 s1", "s2 s3", "s4 s5", "alone"]
    assert [event[3] for event in saved(draft)] == ["person", "person", "model", "model"]
