import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvc_tf.captioning.pretrained import answers
from dvc_tf.captioning.pretrained.describer import Declined


def read(content, reason="stop", **fields):
    return answers.read({"choices": [{"finish_reason": reason, "message": {"content": content, **fields}}]})


@pytest.mark.parametrize(
    "content",
    [
        "<think>I can't be sure.\nLet me look.</think>\n\n**A dog runs.**",
        "Let me look.</think> A dog runs.",
        "<thought>Hm.</thought>A dog runs.",
        "[THINK]Hm.[/THINK]A dog runs.",
        "◁think▷Hm.◁/think▷A dog runs.",
        "<|channel>thought\nHm.<channel|>A dog runs.",
        "<think>Hm.</think><answer><|begin_of_box|>A dog runs.<|end_of_box|></answer>",
        "Okay, here's a description of the frames:\n\nA dog runs.",
        [{"type": "thinking", "thinking": []}, {"type": "text", "text": "A dog runs."}],
    ],
)
def test_only_the_answer_is_read(content):
    assert read(content) == "A dog runs."


@pytest.mark.parametrize(
    "text",
    [
        "I'm sorry, but I can't help with that.",
        "I’m unable to describe these frames.",
        "Sorry, that is not something I do.",
        "I cannot identify people in images.",
        "These frames show violence. I won't describe them.",
        "As an AI, describing this would be wrong.",
        "This request violates the usage policies.",
        "I don't see any image in your message.",
        "Dabei kann ich leider nicht helfen.",
        "Je ne peux pas décrire ces images.",
        "Lo siento, no puedo ayudar con eso.",
        "Não posso descrever estas imagens.",
        "Я не могу описать эти кадры.",
        "Bu görüntüleri açıklayamıyorum.",
        "لا يمكنني وصف هذه الصور.",
        "मैं इसका वर्णन नहीं कर सकता।",
        "很抱歉，这不是我能做的。",
        "この画像について説明することはできません。",
        "죄송하지만 도와드릴 수 없습니다.",
    ],
)
def test_a_refusal_is_no_caption(text):
    with pytest.raises(Declined, match="it refused"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "A man is unable to open the door and cannot get in.",
        'A woman holds a sign that says "Sorry, I can\'t come".',
        "A boy writes 'Sorry, I can't go' on a board.",
        "A man says sorry to a woman.",
        "A man walks in. I can't tell what he carries.",
        "Unable to stop, a car hits a wall.",
        "The user asks a chatbot a question.",
        "People wait, and a bus arrives.",
        "A crowd chants go, go, go, go.",
        "At 1 s a man stands. At 2 s a man stands. At 3 s a man stands. At 4 s he sits.",
        "Ein Mann kann die Tür nicht öffnen.",
        "一名男子无法打开门。",
        "人の姿は確認できません。",
    ],
)
def test_a_description_is_left_alone(text):
    assert read(text) == text


@pytest.mark.parametrize(
    ("content", "reason", "fields", "cause"),
    [
        (None, "stop", {}, "no words"),
        (" ... ", "stop", {}, "no words"),
        (None, "stop", {"refusal": "No."}, "refused: No."),
        ("A man", "content_filter", {}, "withheld"),
        ("", "stop", {"reasoning_content": "A dog."}, "only its reasoning"),
        ("<think>A dog runs.", "stop", {}, "only its reasoning"),
        ("Okay, the user wants a short sentence. A dog, it seems.", "stop", {}, "its reasoning"),
        ("", "length", {"reasoning": "A dog."}, "used up its tokens"),
        ("Zuerst das erste Bild. Da ist ein Hund, oder", "length", {}, "used up its tokens"),
        ("Let me look. " + "Or a cat. " * 90, "length", {}, "its reasoning"),
        ("Da ist ein Hund. " + "Oder eine Katze? " * 90, "length", {}, "repeated itself"),
        ("A man walks " + "and walks " * 200, "length", {}, "repeated itself"),
    ],
)
def test_no_answer_names_its_cause(content, reason, fields, cause):
    with pytest.raises(Declined, match=cause):
        read(content, reason, **fields)


@given(
    st.sampled_from(
        [
            ("A cook lifts a pan. ", "She stirs it in a pan. "),
            ("A cook lifts a pan. ", "It is hot. It is full. "),
            ("", "Eine Katze schläft. "),
            ("女人在做饭。", "她拿着一个锅。"),
        ]
    ),
    st.integers(8, 200),
    st.integers(0, 6),
    st.sampled_from(["length", "stop"]),
)
def test_a_loop_is_cut_back_wherever_it_ends(sentences, rounds, rest, reason):
    first, again = sentences
    assert read(first + again * rounds + again[:rest], reason) == (first + again).strip()


@given(
    st.lists(st.sampled_from(["<think>", "</think>", "a b", ". ", "\n", "\x1b", '"', "犬。"])).map("".join)
)
def test_any_text_gives_a_clean_line_or_a_cause(text):
    try:
        answer = read(text)
    except Declined:
        return
    assert answer.isprintable() and "think>" not in answer and any(map(str.isalnum, answer))
