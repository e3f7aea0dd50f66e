import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dvc_tf.metrics.tokenizer import tokenize
from tests.metrics import samples

CASES = {
    " A man, who cannot swim, jumps.": "a man who can not swim jumps",
    "She isn't gonna take the dogs' or Bob's toys!": "she is n't gon na take the dogs or bob 's toys",
    'He shouts "go" (twice) [sic]': "he shouts go -lrb- twice -rrb- -lsb- sic -rsb-",
    "Dr. Lee adds 1,500.5 g, etc. at 9:15 a.m.": "dr. lee adds 1,500.5 g etc. at 9:15 a.m.",
    "Add 2 3/4 cups w/ AT&T and m&m": "add 2\xa03/4 cups w / at&t and m & m",
    "They miss. Miss. fig. 3 fig. tree": "they miss miss. fig. 3 fig tree",
    "Plan B. The end of plan B.": "plan b the end of plan b.",
    "one\ntwo\rthree\vfour\ffive\u2028six": "one two three four five six",
    "a|||b <unk> :) ?!": "a | | | b <unk> :-rrb- ?!",
    "a naïve chef’s hat": "a na ve chef s hat",
    "一个人": "",
    "...": "",
    "": "",
}


@pytest.mark.parametrize(("sentence", "expected"), CASES.items())
def test_known_tokens(sentence, expected):
    assert tokenize(sentence) == expected


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("A naïve chef’s «Crème».", "a naïve chef 's crème"),
        ("Cafe\u0301 ＴＶ", "café tv"),
        ("Человек бежит, быстро.", "человек бежит быстро"),
        ("一个人在看TV。", "一 个 人 在 看 tv"),
        ("コーヒーを飲む", "コ ー ヒ ー を 飲 む"),
        ("กินน", "กิ น น"),
        ("आदमी दौड़ता है।", "आदमी दौड़ता है"),
        ("رجل يركض، بسرعة", "رجل يركض بسرعة"),
    ],
)
def test_unicode_mode_keeps_every_script(sentence, expected):
    assert tokenize(sentence, unicode=True) == expected


@given(st.text(st.characters(max_codepoint=127)))
def test_unicode_mode_changes_nothing_in_ascii(sentence):
    assert tokenize(sentence, unicode=True) == tokenize(sentence)


@given(st.text(st.characters(exclude_categories=())), st.booleans())
def test_any_text_gives_one_line(sentence, unicode):
    assert not {b"\n", b"\r"} & {bytes([byte]) for byte in tokenize(sentence, unicode).encode()}


def test_long_junk_keeps_its_words():
    assert tokenize("a," * 5000) == " ".join("a" * 5000)


def differences(java, sentences):
    pairs = zip(sentences, java.tokenize(sentences), strict=True)
    return [
        (sentence, tokenize(sentence), theirs) for sentence, theirs in pairs if tokenize(sentence) != theirs
    ]


def test_equals_the_jar_on_generated_text(java):
    assert not differences(java, [*CASES, *samples.generated(samples.PIECES, "", 12, 8000)])


@pytest.mark.slow
@settings(max_examples=30)
@given(sentences=st.lists(samples.raw, min_size=100, max_size=100))
def test_equals_the_jar_on_any_text(java, sentences):
    assert not differences(java, sentences)


@pytest.mark.parametrize("every", [10, pytest.param(1, marks=pytest.mark.slow)])
def test_equals_the_jar_on_real_sentences(java, real_data, every):
    assert not differences(java, samples.real_sentences(real_data)[::every])
