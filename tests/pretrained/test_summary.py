import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.captioning.pretrained import summary, wording
from dvc_tf.captioning.pretrained.summary import summarise
from dvc_tf.cli.main import main
from dvc_tf.timeline import Event, Statement
from tests.media import films


def timeline(*sentences, unsure=()):
    return [Event(10 * i, 10 * i + 10, text, unsure=i in unsure) for i, text in enumerate(sentences)]


def test_repeats_fold_and_one_person_goes_on():
    events = timeline(
        "A car passes.",
        "Nothing moves.",
        "A man in a red top walks into view.",
        "The man in a red top stays at a door.",
        "The car passes.",
    )
    assert summarise(events) == (
        Statement("A car passes.", ((0, 10), (40, 50))),
        Statement("A man in a red top walks into view, then stays at a door.", ((20, 30), (30, 40))),
    )


def test_two_people_in_like_clothes_stay_two_when_one_arrival_is_left_out(monkeypatch):
    monkeypatch.setattr(summary, "STATEMENTS", 2)
    events = [
        Event(0, 30, "A man in a red top walks into view."),
        Event(40, 42, "A man in a red top moves about in the middle."),
        Event(42, 50, "The man in a red top walks out of view past a table."),
    ]
    assert [statement.text for statement in summarise(events)] == [
        "A man in a red top walks into view.",
        "A man in a red top walks out of view past a table.",
    ]


def test_ways_of_staying_fold_into_what_they_share():
    deeds = [
        "stays at a counter in the shop",
        "moves about at a counter",
        "stands on the left",
        "sits in the middle",
    ]
    statements = summarise(timeline(*(f"A man in a red top {deed}." for deed in deeds)))
    assert [statement.text for statement in statements] == [
        "A man in a red top is at a counter.",
        "A man in a red top is in view.",
    ]


def test_an_hour_is_read_in_a_minute_and_keeps_the_unusual():
    colours, deeds = (
        ["red", "blue", "black", "white"],
        ["stays at a counter", "walks into view", "moves about"],
    )
    usual = [f"A man in a {colours[i % 4]} top {deeds[i % 3]}." for i in range(360)]
    statements = summarise(timeline(*usual[:200], "A deer jumps through the window.", *usual[200:]))
    assert Statement("A deer jumps through the window.", ((2000, 2010),)) in statements
    assert sum(len(statement.text.split()) for statement in statements) <= 160


def test_doubt_and_speech_are_marked():
    statements = summarise(timeline("A cat flies.", unsure=[0]), [Event(3, 4, "Look!")])
    assert statements == (Statement("A cat flies. (unsure)", ((0, 10),)), Statement("“Look!”", ((3, 4),)))


def test_a_quote_is_never_cut():
    said = ["We can do it today, nothing stops us.", "We can do it today, morning or night."]
    assert [statement.text for statement in summarise([], timeline(*said))] == [f"“{text}”" for text in said]


def test_an_empty_room_is_told_and_no_events_are_not():
    assert summarise(timeline("Nothing moves.")) == (Statement("Nothing moves.", ((0, 10),)),)
    assert summarise([]) == summarise(timeline("", "Not described.")) == ()


SENTENCES = st.builds(
    "{} {} {}{}.".format,
    st.sampled_from(["A", "The"]),
    st.sampled_from(["man in a red top", "woman in a blue top", "dog", "犬"]),
    st.sampled_from(["walks into view", "stays at a door", "sits at a desk"]),
    st.sampled_from(["", ", cooking", ", with a cup"]),
)


@given(st.lists(SENTENCES, min_size=1, max_size=40))
def test_a_statement_says_only_what_its_own_events_do(sentences):
    events = timeline(*sentences)
    statements = summarise(events)
    said = {(event.start, event.end): set(wording.words(event.sentence)) for event in events}
    for statement in statements:
        own = set().union(*(said[span] for span in statement.spans))
        assert set(wording.words(statement.text)) - {"a", "the", "then", "is"} <= own
    firsts = [statement.spans[0] for statement in statements]
    assert firsts == sorted(firsts) and 0 < len(statements) <= summary.STATEMENTS


@pytest.mark.parametrize("format", ["text", "json", "html"])
def test_the_command_shows_the_summary(tiny_folder, tiny_encoder, tmp_path, capsys, format):
    command = ["caption", str(films.film(tmp_path / "a.mp4")), "--pretrained", str(tiny_folder), "--summary"]
    assert main([*command, "--format", "json"]) == 0
    written = json.loads(capsys.readouterr().out)
    [first, *_] = written["dvc_tf"]["summaries"]["a"]
    assert first["timestamps"][0] in [event["timestamp"] for event in written["results"]["a"]]
    assert main([*command, "--format", format]) == 0
    assert capsys.readouterr().out.count(first["text"].removesuffix(" (unsure)")) >= 2
    assert main([*command, "--format", "srt"]) == 1
