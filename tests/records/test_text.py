import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dvc_tf.errors import DvcError
from dvc_tf.records.tokens import RULES, tokenize
from dvc_tf.records.vocabulary import END, MARKERS, PAD, START, UNKNOWN, Vocabulary

INTACT = [
    "一个男人在厨房切菜，然后离开。",
    "女性がコーヒーを飲んでいる",
    "एक आदमी रसोई में सब्ज़ियाँ काट रहा है",
    "رَجُلٌ يفتح الباب ٣ مرات",
    "مرد می\u200cخواهد برود",
    "ผู้ชายกำลังทำอาหาร แล้วเขาก็นั่งลง",
    "남자가 문을 연다",
    "l'élève à côté du café über die straße",
    "người đàn ông mở cửa",
    "他打开iphone 15手机 and 坐下",
    "add 1/2 cup and 1.5 litres at 180°c for 10:30 in a t-shirt for $5 or 50%",
    "a chef 👩\u200d🍳 cooks",
]


@pytest.mark.parametrize("sentence", INTACT)
def test_any_script_comes_back_intact(sentence):
    vocabulary = Vocabulary.build(INTACT)
    assert vocabulary.decode(vocabulary.encode(sentence)) == sentence


@pytest.mark.parametrize(
    ("rules", "tokens"),
    [
        ("unicode", ["the", "man's", "2", "t-shirts", "fall", "he", "waves"]),
        ("das", ["the", "mans", "tshirts", "fallhe", "waves"]),
        ("tsrm", ["the", "man's", "2", "t", "shirts", "fall", "he", "(waves)"]),
    ],
)
def test_rules(rules, tokens):
    assert tokenize(" The man's 2 T-shirts\nfall.He (waves)!", rules) == tokens


def test_spellings_of_one_word_share_a_token():
    assert tokenize("Cafe\u0301’s\u00a0ca\u00adfé's") == ["café's", "café's"]


def test_unspaced_scripts_split_into_characters_with_their_marks():
    assert tokenize("切菜น้ำ") == ["切", "菜", "น้", "ำ"]


@settings(max_examples=400)
@given(st.text("aB12 $%'&-.,:/_^\x1f") | st.text(st.characters(codec="ascii")))
def test_the_ascii_shortcut_equals_the_general_rule(text):
    assert [*tokenize(text), "é"] == tokenize(text + " é")


@settings(max_examples=200)
@given(st.text("ab1 ,切。น้éह्\x1f<>"), st.sampled_from(list(RULES)))
def test_decoded_text_encodes_to_the_same_ids(sentence, rules):
    vocabulary = Vocabulary.build([sentence], rules)
    ids = vocabulary.encode(sentence)
    assert UNKNOWN not in ids
    assert vocabulary.encode(vocabulary.decode(ids)) == ids


def test_order_cut_and_markers():
    vocabulary = Vocabulary.build(["b a c", "b a", "b d"])
    assert vocabulary.words == (*MARKERS, "b", "a", "c", "d")
    assert vocabulary.cut(2).words == vocabulary.words[:6]
    assert vocabulary.cut(2).encode("a d") == [5, UNKNOWN]
    assert vocabulary.decode([START, 4, PAD, 5, END, 6]) == "b a"


def test_a_caption_cannot_spell_a_marker():
    vocabulary = Vocabulary.build(["go <end> on"], "tsrm")
    assert vocabulary.decode(vocabulary.encode("go <end> on")) == "go <end> on"


def test_extending_keeps_ids():
    old = Vocabulary.build(["b a b"])
    new = old.extended(Vocabulary.build(["c c c a"]))
    assert (new.words[4:], new.counts[4:]) == (("b", "a", "c"), (2, 2, 3))
    assert new.fingerprint != old.fingerprint
    with pytest.raises(DvcError, match="--text-rules unicode"):
        old.extended(Vocabulary.build(["a"], "das"))


def test_save_and_load(tmp_path):
    vocabulary = Vocabulary.build(INTACT)
    vocabulary.save(tmp_path / "words.json")
    assert Vocabulary.load(tmp_path / "words.json") == vocabulary
    (tmp_path / "words.json").write_text("[]")
    with pytest.raises(DvcError, match="not a dvc-tf vocabulary"):
        Vocabulary.load(tmp_path / "words.json")
