"""What was scored and what was not, so that a low score is never a silent one."""

import logging
from collections.abc import Sequence

import numpy as np

from dvc_tf.metrics.detection import MAX_PREDICTIONS, Videos, scored_videos, spans
from dvc_tf.metrics.table import ScoreTable

logger = logging.getLogger("dvc_tf.metrics")


def coverage(
    predictions: Videos,
    references: Sequence[Videos],
    warn_of: str | None,
    capped: bool,
    lacking: str = "score 0",
) -> dict[str, int]:
    """Count the videos of each kind. Given the name of the file, warn of those not scored in full."""
    videos = scored_videos(predictions, references)
    known = {video for reference in references for video in reference}
    kinds = {
        "missing": ([v for v in videos if v not in predictions], f"are missing and {lacking}"),
        "empty": ([v for v in videos if v in predictions and not predictions[v]], f"are empty and {lacking}"),
        "extra": ([v for v in predictions if v not in known], "are in no reference and are ignored"),
        "unlabelled": (sorted(known.difference(videos)), "have no reference events and are left out"),
        "capped": (
            [v for v in videos if capped and len(predictions.get(v, ())) > MAX_PREDICTIONS],
            f"have over {MAX_PREDICTIONS} events; the tIoU scores ignore the rest",
        ),
    }
    for found, fate in kinds.values():
        if found and warn_of:
            logger.warning("%s: %d video(s), such as %r, %s", warn_of, len(found), found[0], fate)
    predicted = sum(bool(predictions.get(video)) for video in videos)
    return {"videos": len(videos), "predicted": predicted} | {
        k: len(found) for k, (found, _) in kinds.items()
    }


def _likely_cause(predictions: Videos, references: Sequence[Videos]) -> str | None:
    """From each side's first and last time in a typical video."""
    both = [(predictions[v], file[v]) for file in references for v in file if file[v] and predictions.get(v)]
    if not both:
        return None
    extents = np.median(
        [[(times.min(), times.max()) for times in map(spans, sides)] for sides in both], axis=0
    )
    later = extents[:, 1].argmax()
    (first, last), other_last = extents[later], extents[1 - later, 1]
    side, ratio = ("predictions", "references")[later], last / max(other_last, 1e-9)
    if first >= 3600 > other_last and last - 3600 < 2 * other_last:
        return f"the {side} seem to start at 1:00:00, as an editor's timeline does; take off that hour"
    if 300 < ratio < 5000:
        return f"the {side} seem to be in milliseconds; in a table, name the columns start_ms and end_ms"
    if 8 < ratio <= 300:
        return f"the {side} seem to count frames; for a table, give their rate with --fps"
    return None


def warn_if_apart(table: ScoreTable, predictions: Videos, references: Sequence[Videos], name: str) -> None:
    """Times in the wrong unit still meet now and then, so a few overlaps do not clear them."""
    recall = table.columns["Recall"][:, 0].mean()
    if recall < 0.05 and ((cause := _likely_cause(predictions, references)) or not recall):
        logger.warning(
            "%s: %s prediction overlaps a reference enough to score; %s",
            name,
            "hardly any" if recall else "no",
            cause or "check that both sides are in seconds from the video's start",
        )


def _is_erased(sentence: str) -> bool:
    if sentence.isascii():
        return False
    kept = [letter.isascii() for letter in sentence if letter.isalpha()]
    return 2 * sum(kept) < len(kept)


def erased_captions(files: Sequence[Videos], name: str) -> int:
    """Count the captions that lose most of their letters under the official protocol, and warn of them."""
    erased = [v for file in files for v, events in file.items() for e in events if _is_erased(e.sentence)]
    if erased:
        logger.warning(
            "%s: the official protocol erases text outside ASCII, which empties all or most of "
            "%d caption(s), as in video %r; --unicode keeps that text, but is not official",
            name,
            len(erased),
            erased[0],
        )
    return len(erased)
