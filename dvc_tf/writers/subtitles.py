"""Events as SRT and WebVTT subtitles. An event without a sentence has no cue."""

import html
import re
from collections.abc import Callable

import pysubs2

from dvc_tf.errors import DvcError
from dvc_tf.writers.captions import Captions
from dvc_tf.writers.cues import cues

MAX_HOURS = 100  # pysubs2 would move a later cue to this time.

# An invisible word joiner goes wherever text would be acted on and has no escape. pysubs2 takes these
# for line breaks, drawings and styles, and a player of SRT also looks for time lines and tags.
_JOINER = "\u2060"
_COMMANDS = re.compile(r"(?<=\\)(?=[Nnhp])|(?<=\{)(?=\\)")
_SRT_MARKUP = re.compile(r"(?<=--)(?=>)|(?<=<)(?=[^<>]*>)|(?<=\{)(?=\w:)")


def srt(captions: Captions) -> str:
    return _subtitles(captions, "srt", lambda sentence: _SRT_MARKUP.sub(_JOINER, sentence))


def vtt(captions: Captions) -> str:
    return _subtitles(captions, "vtt", lambda sentence: html.escape(sentence, quote=False))


def _subtitles(captions: Captions, format: str, escape: Callable[[str], str]) -> str:
    name, video = captions.only()
    file = pysubs2.SSAFile()
    for cue in cues(video.events, finish=not captions.verbatim):
        if cue.end > MAX_HOURS * 3600:
            raise DvcError(
                f"video {name}: an event ends at {cue.end:.0f} s; {format} holds {MAX_HOURS} hours"
            )
        if cue.sentence:
            words = _COMMANDS.sub(_JOINER, escape(cue.sentence))
            file.append(pysubs2.SSAEvent(round(cue.start * 1000), round(cue.end * 1000), words))
    return file.to_string(format, keep_ssa_tags=True)
