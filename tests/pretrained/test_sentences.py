"""What is said of a running camera's events, and what is not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.captioning.pretrained import account, boxes, clothes, message, narrator
from dvc_tf.captioning.pretrained.account import Account
from dvc_tf.captioning.pretrained.describer import Declined, Wishes
from dvc_tf.captioning.pretrained.facts import Facts, View
from dvc_tf.timeline import Evidence
from tests.pretrained import stage
from tests.pretrained.stage import Answers, Teller


def sentences(path, seconds, *models, **options):
    return [event.sentence for event in stage.events(path, seconds, *models, skip_idle=True, **options)]


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    red = stage.walking("red", [3, 5, 11, 13], [-0.1, 0.5, 0.5, 1.1])
    blue = stage.walking("blue", [20, 22], [1.1, 0.5])
    return stage.film(tmp_path_factory.mktemp("visits") / "a.mp4", 30, red, blue)


@pytest.fixture(scope="module")
def cook(tmp_path_factory):
    sways = stage.walking("red", np.arange(4), [0.48, 0.52] * 2)
    return stage.film(tmp_path_factory.mktemp("cook") / "a.mp4", 3, sways)


@pytest.fixture(scope="module")
def fox(tmp_path_factory):
    runs = stage.walking("fur", [3, 9], [1.1, -0.1], (50, 30))
    return stage.film(tmp_path_factory.mktemp("fox") / "a.mp4", 12, runs)


def test_people_come_stay_and_go_and_keep_their_words(visits):
    teller, answers = Teller(), Answers()
    said = sentences(visits, 30.0, teller, answers)
    red, blue = (
        [sentence for sentence in said if f"person in a {paint} top" in sentence] for paint in ("red", "blue")
    )
    assert said == red + blue and not teller.requests
    assert red[0].startswith("A person in a red top walks into view") and "at a sink in the kitchen" in red[0]
    assert "out of view" in red[-1] or "leaves" in red[-1]
    assert blue[0].startswith("A person in a blue top walks into view")
    assert all(sentence.startswith("The ") for sentence in red[1:] + blue[1:])
    assert not any("out of view" in sentence or "leaves" in sentence for sentence in blue)
    assert answers.asked.count(stage.PLACE) == 1


def test_a_colour_that_the_pixels_deny_is_not_said(cook):
    [sentence] = sentences(cook, 3.0, Teller(), Answers(colour="green"))
    assert sentence.startswith("A person stands")


@pytest.mark.parametrize(
    ("answer", "ending"),
    [("juggling balls in a room .", ", juggling balls."), ("washing dishes .", "kitchen.")],
)
def test_an_action_is_named_only_if_the_encoder_sees_it_too(cook, answer, ending):
    [sentence] = sentences(cook, 3.0, Teller(), Answers(answer))
    assert sentence.endswith(ending)


def test_a_way_through_a_crowd_is_unsure():
    facts = Facts(0, boxes.WHOLE, (View(0, boxes.WHOLE),), arrives=True)
    answers = Account(top=Evidence("red", 0.5), landmark=Evidence("door", 0.3))
    alone, in_company = (account.of_a_person(facts._replace(others=n), answers).score for n in (0, 2))
    assert in_company < narrator.UNSURE < alone


@pytest.mark.parametrize(("language", "unsure"), [(None, True), ("German", False)])
def test_only_a_sentence_that_could_be_rated_is_marked(fox, language, unsure):
    teller = Teller("A hand waves.")
    teller.wishes = Wishes(language=language)
    assert [event.unsure for event in stage.events(fox, 12.0, teller, skip_idle=True)] == [unsure]


def test_a_named_action_lowers_the_score(cook):
    [plain], [bold] = (
        stage.events(cook, 3.0, answers=Answers(words)) for words in ("standing .", "juggling .")
    )
    assert 0 < bold.score < plain.score < 1


@pytest.mark.parametrize("answers", [None, Answers(mover="person"), Answers(mover="fox")])
def test_nothing_writes_of_a_person_where_there_is_none(fox, answers):
    [sentence] = sentences(fox, 12.0, Teller("A person is running.", "A man runs."), answers)
    assert sentence.endswith("crosses the view to the left.") and "person" not in sentence


def test_things_are_taken_away_and_put_down(tmp_path):
    def shelf(picture, time):
        return picture if 5 < time < 13 else stage.draw(picture, "bottle", 0.5, (20, 50))

    hand = stage.walking("fur", [3, 5, 7, 11, 13, 15], [-0.1, 0.5, -0.1, -0.1, 0.5, -0.1], (50, 60))
    path = stage.film(tmp_path / "a.mp4", 18, shelf, hand)
    found = sentences(path, 18.0, Teller(), Answers(), detail="coarse")
    assert found == ["A bottle is taken away.", "A bottle is put down."]


def test_an_endpoint_gets_the_same_events_with_crops_and_facts(visits):
    teller = Teller()
    remote = stage.events(visits, 30.0, teller, detail="fine", skip_idle=True)
    local = stage.events(visits, 30.0, answers=Answers(), detail="fine", skip_idle=True)
    assert [(e.start, e.end) for e in remote] == [(e.start, e.end) for e in local]
    first = teller.requests[0]
    assert stage.painted(first.close_up, "red").mean() > 2 * stage.painted(first.frames[-1], "red").mean()
    parts = message.content(first, Wishes())
    assert "walks into view" in parts[-1]["text"]
    assert sum(part["type"] == "image_url" for part in parts) == len(first.frames) + 1


def test_a_declined_event_keeps_what_was_measured(fox, caplog):
    assert sentences(fox, 12.0, Teller(Declined("a filter"))) == ["Something crosses the view to the left."]
    assert "a filter" in caplog.text


def test_what_was_measured_answers_no_question(fox):
    teller = Teller(Declined("a filter"))
    teller.wishes = Wishes(prompt="Is the door open?")
    [event] = stage.events(fox, 12.0, teller, skip_idle=True)
    assert (event.sentence, event.unsure) == ("Not described.", True)


def test_a_question_is_asked_again_after_something_has_happened(fox):
    teller = Teller()
    teller.wishes = Wishes(prompt="Is the door open?")
    stage.events(fox, 12.0, teller)
    assert [request.idle for request in teller.requests] == [True, False, True]


def test_what_comes_in_and_stays_does_not_cross():
    facts = Facts(0, boxes.WHOLE, (View(0, boxes.WHOLE),), arrives=True, way="to the right")
    assert account.measured(facts, Evidence("hand", 0.5)).sentence == "A hand moves to the right."


def test_a_night_camera_shows_no_colours():
    said = dict.fromkeys(clothes.COLOURS, 0.0) | {"white": 0.9}
    assert clothes.colour(said, np.full((40, 40, 3), 220, np.uint8), boxes.WHOLE) is None


@pytest.mark.parametrize(("paint", "word"), [((8, 8, 12), "black"), ((70, 52, 52), "dark")])
def test_a_washed_out_black_is_only_dark(paint, word):
    frame = np.full((80, 80, 3), (250, 230, 200), np.uint8)
    frame[:, :40] = paint
    said, box = dict.fromkeys(clothes.COLOURS, 0.0) | {"black": 0.9}, np.array([0, 0, 0.5, 1])
    top = clothes.colour(said, frame, box)
    assert top.sentence == word and clothes.may_be(Evidence("black", 0.9), top, frame, box)


def test_someone_who_looks_seated_does_not_stand_for_being_narrow(cook, monkeypatch):
    usual = stage.encode_text
    monkeypatch.setattr(stage, "encode_text", lambda text: usual("juggling" if "sitting" in text else text))
    [sentence] = sentences(cook, 3.0, Teller(), Answers("drinking ."))
    assert " stays at a sink" in sentence


@pytest.mark.parametrize(("answer", "named"), [("juggling .", False), ("juggling balls .", True)])
def test_a_doubtful_verb_needs_an_object(cook, answer, named):
    answers = Answers(answer)
    answers.next_words = lambda *_: [Evidence("juggling", 0.3)]
    [sentence] = sentences(cook, 3.0, Teller(), answers)
    assert ("juggling" in sentence) == named


def evidence(*words):
    return st.none() | st.builds(Evidence, st.sampled_from(words), st.floats(0.1, 1))


MOVEMENTS = {name: st.booleans() for name in ("arrives", "leaves", "stays")}
MOVEMENTS |= {"way": st.sampled_from(["", "to the left"]), "halt": st.sampled_from(["", "start", "later"])}
ANSWERS = {"who": "man", "top": "orange", "posture": "sitting", "landmark": "door", "place": "shop"}


@given(st.fixed_dictionaries(MOVEMENTS), st.fixed_dictionaries({k: evidence(v) for k, v in ANSWERS.items()}))
def test_a_sentence_says_what_is_known_and_nothing_else(movements, said):
    facts = Facts(0, boxes.WHOLE, (View(0, np.array([0.1, 0.1, 0.3, 0.9])),), **movements)
    answers = Account(**said)
    sentence, score, _ = account.of_a_person(facts, answers)
    assert 0 < score < 1 and sentence.endswith(".") and "  " not in sentence and " ." not in sentence
    assert ("into view" in sentence or "across" in sentence) == facts.arrives
    assert any(words in sentence for words in ("out of view", "leaves", "across")) == facts.leaves
    assert ("an orange top" in sentence) == bool(answers.top) and (" man " in sentence) == bool(answers.who)
    assert sentence.count("shop") == bool(answers.place)
    assert answers.landmark or "door" not in sentence
