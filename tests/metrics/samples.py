"""Seeded and generated text for the comparisons with the original programs."""

import random
import string

from hypothesis import strategies as st

from dvc_tf.formats.annotations import read_annotations

TURKISH = "-Duser.language=tr -Duser.country=TR"
# Words that share stems, synsets and paraphrases. "an" and "c0" share their Java hash.
WORDS = """a an c0 the man men person people is are was be runs running ran run goes went big large
    larger huge car cars automobile in front of on top and then after that a lot number several many
    shown seen see axes ax axis child children kids adding added add 's n't -lrb- t-shirt b-c-d u.s.
    p.m. mr. vs. pp. 5 1,000 a,b 1990's ' '' ` , . ... -- $ % abc123!@# o'clock y' | |||""".split()  # noqa: SIM905
WORDS.append("1\xa01/2")
PIECES = """a A I b B x n s d o O l y t m U S The the It He man MAN is do does can cannot gonna
    Wanna Mr St etc no No inc Miss miss fig p.m U.S e.g Ph.D www com http:// txt re ve ll em til
    cause tis n't 's 'S '' `` 1 12 90 555 2016 90s 1/2 3.5 &amp; &quot; &lt; &apos; &nbsp; &eacute;
    &#39; pro anti ma am clock AT T ... -- :) :D ;-) <b> </b> <a href="x"> -LRB- é 中""".split()  # noqa: SIM905
PIECES += [*string.punctuation, *"\t\n\r\v\f\x00\x1c", *".'-,/" * 6, *" " * 40]

tokenized = st.lists(st.sampled_from(WORDS), max_size=25).map(" ".join)
raw = st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(string.printable, max_size=20)


def generated(parts, separator, most, count):
    generator = random.Random(0)
    return [separator.join(generator.choices(parts, k=generator.randint(0, most))) for _ in range(count)]


def real_sentences(folder):
    names = ["activitynet/train", "activitynet/val_1", "activitynet/val_2", "youcook2/yc2_train"]
    names += ["youcook2/yc2_val", "uca/train", "uca/val"]
    videos = [video for name in names for video in read_annotations(folder / f"{name}.json").values()]
    return sorted({event.sentence for video in videos for event in video.events})
