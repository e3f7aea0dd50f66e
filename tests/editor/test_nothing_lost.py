"""Stopped servers, closed tabs and rival edits neither lose nor misplace a change."""

from dataclasses import replace

import pytest

import dvc_tf
from dvc_tf.timeline import Timeline
from tests.editor.running import EVENTS, project, saved, serving
from tests.editor.using import admit, new_tab, place, restarted, saves, sentences, settle, tap, text
from tests.formats.writing.browser import find, frame_shown, press, run, wait_for
from tests.formats.writing.drafts import write_draft
from tests.media.films import film

SENTENCES = [event.sentence for event in EVENTS]
SHORTCUTS = " scams"  # As keys, these would split, check, add and merge.


def written(path, video="a"):
    return [event[2] for event in saved(path, video)]


@pytest.mark.slow
def test_keys_act_on_the_shown_video_while_the_server_stops_and_starts(browser, tmp_path):
    project(tmp_path)
    with serving(tmp_path) as address:
        browser.get(address)
    press(browser, "c", "n")
    assert place(browser) == ("b", "a dog runs")
    press(browser, "ENTER", SHORTCUTS)
    wait_for(browser, "$('#alert').textContent.includes('does not answer')")
    with restarted(tmp_path, address) as address:
        wait_for(browser, "$('#alert').textContent.includes('token')")
        admit(browser, address)
        settle(browser)
        press(browser, SHORTCUTS)
        saves(browser)
    assert saved(tmp_path / "draft.json", "b") == [(0, 2, f"a dog runs{2 * SHORTCUTS}", "person", False)]
    assert [event[2:] for event in saved(tmp_path / "draft.json")] == [
        (sentence, "model", sentence == "a dog runs") for sentence in SENTENCES
    ]
    assert "token" not in browser.current_url and len(list(tmp_path.glob("*.orig*"))) == 1


@pytest.mark.parametrize(
    "tab", ["closed", *(pytest.param(t, marks=pytest.mark.slow) for t in ("open", "left"))]
)
def test_unsaved_edits_find_their_video_after_a_restart_with_more_drafts(browser, tmp_path, tab):
    project(tmp_path)
    write_draft(tmp_path / "drafts/b.json", {"b": Timeline(EVENTS, 10.0)})
    blank = browser.current_window_handle
    with serving(tmp_path, "drafts") as address:
        new_tab(browser, address)
    press(browser, "ENTER", " home", "ENTER")
    if tab == "closed":
        browser.close()
        browser.switch_to.window(blank)
    write_draft(tmp_path / "drafts/a.json", {"a": Timeline(EVENTS, 10.0)})
    with restarted(tmp_path, address, "drafts") as address:
        admit(browser, address) if tab == "open" else browser.get(address)
        wait_for(browser, lambda: written(tmp_path / "drafts", "b")[0] == "a dog runs home")
        wait_for(browser, "$('#videos').length == 2")
        press(browser, "n")
        wait_for(browser, lambda: place(browser) == ("b", "a dog runs home"))
        saves(browser)
        assert run(browser, "return localStorage.length") == 0
    assert written(tmp_path / "drafts") == SENTENCES


@pytest.mark.slow
def test_edits_wait_while_other_captions_have_the_port(browser, tmp_path):
    project(tmp_path)
    other = tmp_path / "other.json"
    other.write_bytes((tmp_path / "draft.json").read_bytes())
    with serving(tmp_path) as address:
        browser.get(address)
    press(browser, "DELETE")
    with restarted(tmp_path, address, "other.json") as address:
        admit(browser, address)
        wait_for(browser, "$('#alert').textContent.includes('do not hold this video')")
        browser.get(address)
        assert sentences(browser) == SENTENCES
    with restarted(tmp_path, address) as address:
        browser.get(address)
        wait_for(browser, lambda: sentences(browser) == SENTENCES[1:])
    assert (written(tmp_path / "draft.json"), written(other)) == (SENTENCES[1:], SENTENCES)


@pytest.mark.slow
def test_a_large_video_plays_on_after_a_restart_and_is_not_recoded(browser, tmp_path):
    def padded(stream):
        stream.options = {"preset": "ultrafast", "g": "25", "b": "4M", "maxrate": "4M", "bufsize": "4M"}
        stream.options["nal-hrd"] = "cbr"

    write_draft(tmp_path / "draft.json", {"a": Timeline(EVENTS, 400.0)})
    assert film(tmp_path / "videos/a.mp4", 4000, setup=padded).stat().st_size > 150e6
    with serving(tmp_path) as address:
        browser.get(address)
        settle(browser)
    run(browser, "seek(200.05)")
    with restarted(tmp_path, address) as address:
        admit(browser, address)
        for number in (2000, 3000):
            seconds = number / 10 + 0.05
            run(browser, f"seek({seconds})")
            there = f"Math.abs(video.currentTime - {seconds}) < 0.01"
            wait_for(browser, f"{there} && video.readyState >= 2 && !video.seeking && !video.error")
            wait_for(browser, lambda number=number: frame_shown(browser) == number)
        assert "recode=false" in run(browser, "return video.src")


@pytest.mark.slow
def test_back_and_forward_keep_the_list_of_videos_right(browser, tmp_path):
    def listed():
        return run(browser, "return [...$('#videos').options].map((o) => (o.selected ? '*' : '') + o.text)")

    project(tmp_path)
    with serving(tmp_path) as address:
        browser.get(address)
        find(browser, "#videos option")[1].click()
        wait_for(browser, "view.name == 'b'")
        browser.back()
        wait_for(browser, "view.name == 'a'")
        press(browser, "c")
        assert listed() == ["*a (1/4)", "b (0/1)"]
        browser.forward()
        wait_for(browser, "view.name == 'b'")
        saves(browser)
        browser.refresh()
        assert listed() == ["a (1/4)", "*b (0/1)"]


def test_a_programs_changes_are_merged_under_the_typing_hand(browser, tmp_path):
    project(tmp_path)
    draft = tmp_path / "draft.json"
    with serving(tmp_path) as address:
        browser.get(address)
        settle(browser)
        press(browser, "ENTER", "HOME")
        write_draft(draft, {"a": Timeline((replace(EVENTS[0], end=3), *EVENTS[2:]), 10.0)})
        press(browser, "oh")
        wait_for(browser, lambda: len(sentences(browser)) == 3)
        press(browser, SHORTCUTS, " ", "ENTER")
        saves(browser)
        assert [event[:3] for event in saved(draft)][:2] == [(0, 3, "oh scams a dog runs"), (5, 7, "noise")]
        press(browser, "z", "z", "z")
        saves(browser)
        assert saved(draft)[:2] == [(0, 3, "a dog runs", "model", False), (5, 7, "noise", "model", False)]
        assert not find(browser, "#news")[0].is_displayed()


@pytest.mark.slow
def test_two_tabs_that_rewrite_one_sentence_keep_both(browser, tmp_path):
    project(tmp_path)
    with serving(tmp_path) as address:
        browser.get(address)
        first = browser.current_window_handle
        second = new_tab(browser, address)
    press(browser, "ENTER", " home", "ENTER", "DOWN", "DELETE", "c")
    browser.switch_to.window(first)
    press(browser, "ENTER", " away", "ENTER", "DOWN", "ENTER", " up", "ENTER", "END", "DELETE")
    both = ["a cat sits up", "a dog runs away", "a dog runs home", "noise"]
    with restarted(tmp_path, address) as address:
        admit(browser, address)
        news = ""
        for tab in (first, second):
            browser.switch_to.window(tab)
            wait_for(browser, lambda: sorted(sentences(browser)) == both)
            saves(browser)
            news += text(browser, "#news")
    assert sorted(written(tmp_path / "draft.json")) == both and "a, at 0:00.0, 0:02.0" in news
    assert [event[2] for event in saved(tmp_path / "draft.json") if event[4]] == ["noise"]


@pytest.mark.slow
def test_a_save_whose_answer_is_lost_is_not_taken_for_a_rival(browser, tmp_path):
    project(tmp_path)
    draft = tmp_path / "draft.json"
    deaf = """const real = fetch; let lost = false;
        window.fetch = async (path, options) => {
          const answer = lost || (await real(path, options));
          if ((lost ||= options.method == "PUT")) throw new TypeError();
          return answer;
        }"""
    with serving(tmp_path) as address:
        browser.get(address)
        settle(browser)
        run(browser, deaf)
        press(browser, "ENTER", "!")
        wait_for(browser, "!$('#alert').hidden")
        press(browser, "?", "ENTER")
        assert written(draft)[0] == "a dog runs!"
        draft.write_text(draft.read_text().replace("noise", "a bang"))
        browser.refresh()
        wait_for(browser, lambda: sentences(browser)[0] == "a dog runs!?")
    assert written(draft) == ["a dog runs!?", "a cat sits", "a bang", "the end"]


@pytest.mark.slow
def test_labels_of_one_name_are_corrected_apart(browser, tmp_path):
    film(tmp_path / "videos/big.mp4", 100)
    write_draft(tmp_path / "big.csv", {"big": Timeline(EVENTS, 10.0)}, "csv")
    (tmp_path / "big.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nHello\n")
    for labels, expected in [("big.srt", "Hello"), ("big.csv", "a dog runs"), ("big.srt", "Hello!")]:
        with serving(tmp_path, labels) as address:
            browser.get(address)
            settle(browser)
            assert sentences(browser)[0] == expected
            tap(browser, "textarea")
            press(browser, "END", "!")
            saves(browser)
    dvc_tf.convert(tmp_path / "big.srt.reviewed.json", tmp_path / "back.srt")
    assert written(tmp_path / "back.srt", "back") == ["Hello!!"]
