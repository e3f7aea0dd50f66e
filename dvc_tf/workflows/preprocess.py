"""`preprocess`: users' features and annotations to records."""

import contextlib
import logging
import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from beam_jobs.build_records import VideoTask, WriteShard, build_shards
from beam_jobs.options import pipeline_options
from dvc_tf.errors import DvcError
from dvc_tf.formats.features.layouts import Location
from dvc_tf.formats.features.source import FeatureReader, FeatureSource, open_features
from dvc_tf.formats.ids import match_ids
from dvc_tf.formats.proposals import read_proposals
from dvc_tf.formats.splits import AnnotatedSplit, held_out_ids, read_split
from dvc_tf.records.folder import writing
from dvc_tf.records.manifest import KIND, Manifest
from dvc_tf.records.tokens import check_rules
from dvc_tf.records.vocabulary import MARKERS, Vocabulary
from dvc_tf.records.writer import WrittenSplit, finish
from dvc_tf.storage import PathLike, Paths, as_paths, check_outputs
from dvc_tf.timeline import Timeline

if TYPE_CHECKING:
    from apache_beam.options.pipeline_options import PipelineOptions

TRAIN, VAL = "train", "val"
_WIDTH_VOTERS = 9
logger = logging.getLogger("dvc_tf.preprocess")


def _read_splits(
    splits: Mapping[str, Paths], source: FeatureSource, **hints: Any
) -> dict[str, AnnotatedSplit]:
    if not splits:
        raise DvcError("name at least one split, as in --split train=captions.csv")
    for name in splits:
        if not re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII):
            raise DvcError(f"a split's name may hold only letters, digits, '_', '-' and '.', unlike {name!r}")
    read = {
        name: read_split(name, as_paths(paths), durations=source.durations, **hints)
        for name, paths in splits.items()
    }
    named = {found for split in read.values() for found in source.match(split.videos).values()}
    for name in [name for name, split in read.items() if not split.videos]:
        if not (rest := [video for video in source.ids() if video not in named]):
            raise DvcError(f"split {name}: {source.name} has no video that the other splits do not name")
        if odd := [video for video in rest if re.search("[\ud800-\udfff]", video)]:
            raise DvcError(f"{source.name}: the file name {odd[0]!a} is not UTF-8; rename it")
        read[name] = AnnotatedSplit(dict.fromkeys(rest, Timeline()), [])
    if TRAIN in read and VAL in read:
        _refuse_overlap(source.match(read[TRAIN].videos), source.match(read[VAL].videos))
    return read


def _refuse_overlap(train: Mapping[str, str], val: Mapping[str, str]) -> None:
    """Each maps a split's ids to those of the features, so that two spellings of one video are one."""
    trained = set(train.values())
    if both := [video for video, found in val.items() if found in trained]:
        more = f" and {len(both) - 5} more" if len(both) > 5 else ""
        raise DvcError(
            f"in both train and val, which would make the scores too high: {', '.join(both[:5])}{more}. "
            "Keep each video in one split, or give only train, of which a part is then held out"
        )


def _hold_out(splits: dict[str, AnnotatedSplit], source: FeatureSource, share: float) -> None:
    train = splits[TRAIN]
    located = source.locate(train.videos)
    usable = [video for video, found in train.videos.items() if found.events and not located[video].fault]
    if len(usable) < 2:
        logger.warning("no split is named val, and too few videos to hold one out")
        return
    held = held_out_ids(usable, share)
    logger.info(
        "no split is named val: holding out %d of the %d training videos", len(held), len(train.videos)
    )
    splits[TRAIN], splits[VAL] = train.only(train.videos.keys() - held), train.only(held, held_out_from=TRAIN)


def _read_proposals(
    paths: list[str], splits: dict[str, AnnotatedSplit], **hints: Any
) -> dict[str, list[tuple[float, float, float]]]:
    found: dict[str, list[tuple[float, float, float]]] = {}
    for path in paths:
        proposals = read_proposals(path, **hints)
        matches = {k: v for split in splits.values() for k, v in match_ids(split.videos, proposals).items()}
        if not matches:
            raise DvcError(f"{path}: none of its {len(proposals)} video ids is in any split")
        for video, name in matches.items():
            found.setdefault(video, [(event.start, event.end, event.score) for event in proposals[name]])
    for name, split in splits.items():
        if paths and (lacking := sum(1 for video in split.videos if not found.get(video))):
            logger.warning("%s: %d of %d videos have no proposals", name, lacking, len(split.videos))
    return found


def _bad_videos(faults: Mapping[str, str], advice: str) -> DvcError:
    (_, first), *rest = faults.items()
    if not rest:
        return DvcError(f"{first}\n{advice}")
    names = ", ".join(video for video, _ in rest[:5])
    more = ", ..." if len(rest) > 5 else ""
    return DvcError(f"{first}\n{len(rest)} more bad: {names}{more}. {advice}")


def refuse_bad(faults: Mapping[str, str], skip_bad: bool) -> None:
    if faults and not skip_bad:
        raise _bad_videos(faults, "Nothing was written. --skip-bad leaves bad videos out.")


def _common_width(locations: Mapping[str, Location]) -> int:
    """The width of most of a few videos spread over the input, so that an odd first one is the one blamed."""
    videos, widths, faults = list(locations), [], {}
    stride = max(len(videos) // _WIDTH_VOTERS, 1)
    with contextlib.closing(FeatureReader()) as reader:
        for video in (video for start in range(stride) for video in videos[start::stride]):
            try:
                widths.append(reader.read(video, locations[video]).shape[1])
            except DvcError as error:
                faults[video] = str(error)
            if len(widths) == _WIDTH_VOTERS:
                break
    if not widths:
        raise _bad_videos(faults, "No video has usable features.")
    return Counter(widths).most_common(1)[0][0]


def _written_split(
    name: str, split: AnnotatedSplit, shards: list[dict[str, Any]], skip_bad: bool
) -> WrittenSplit:
    skipped = {video: cause for shard in shards for video, cause in shard["skipped"].items()}
    if len(skipped) == len(split.videos):
        raise _bad_videos(skipped, f"No video of split {name} is usable.")
    refuse_bad(skipped, skip_bad)
    repairs = sum((Counter(shard["repairs"]) for shard in shards), Counter())
    if repairs["outside"] > sum(shard["counts"].get("events", 0) for shard in shards):
        raise DvcError(
            f"split {name}: most events ({repairs['outside']}) lie wholly outside their videos; "
            "times must be in seconds, or frames with --fps, and --row-rate in rows a second"
        )
    for video, cause in list(skipped.items())[:10]:
        logger.warning("skipped %s: %s", video, cause)
    return WrittenSplit(shards, split.references, repairs, skipped, split.held_out_from)


@dataclass(frozen=True)
class Collected:
    """Labels that have been read and matched with features, of which only a few have been opened."""

    splits: dict[str, AnnotatedSplit]
    tasks: dict[str, list[VideoTask]]
    vocabulary: Vocabulary
    width: int
    origin: dict[str, Any] | None
    skip_bad: bool

    def only(self, ids: Mapping[str, Collection[str]]) -> "Collected":
        """These videos of these splits, with the vocabulary of all."""
        splits = {name: self.splits[name].only(own) for name, own in ids.items()}
        tasks = {name: [x for x in self.tasks[name] if x.video_id in own] for name, own in ids.items()}
        return replace(self, splits=splits, tasks=tasks)

    def write(self, out: PathLike, options: "PipelineOptions", row_rate: float | None = None) -> Manifest:
        with writing(out, KIND) as folder:
            worker = WriteShard(folder, self.vocabulary, self.width, row_rate)
            shards = build_shards(folder, self.tasks, worker, options)
            written = {
                name: _written_split(name, split, shards[name], self.skip_bad)
                for name, split in self.splits.items()
            }
            return finish(folder, written, self.vocabulary, self.width, self.origin)


def collect(
    source: FeatureSource,
    splits: Mapping[str, Paths],
    text_rules: str,
    skip_bad: bool,
    hold_out: float = 0.0,
    proposals: Paths | None = None,
    **hints: Any,
) -> Collected:
    """All that `preprocess` does before it writes. The arguments are its own."""
    annotated = _read_splits(splits, source, **hints)
    if hold_out and TRAIN in annotated and VAL not in annotated:
        _hold_out(annotated, source, hold_out)
    stored = _read_proposals(as_paths(proposals), annotated, **hints)

    located = {name: source.locate(sorted(split.videos)) for name, split in annotated.items()}
    locations = {video: location for found in located.values() for video, location in found.items()}
    refuse_bad({video: found.fault for video, found in locations.items() if found.fault}, skip_bad)
    width = _common_width(locations)

    tasks = {
        name: [
            VideoTask(
                video, place, split.videos[video].duration, split.true_events(video), stored.get(video, [])
            )
            for video, place in located[name].items()
        ]
        for name, split in annotated.items()
    }
    taught = [event for task in tasks.get(TRAIN, ()) for event in task.events]
    vocabulary = Vocabulary.build(
        (s for event in taught for s in (event.sentence, *event.others)), text_rules
    )
    if TRAIN in annotated and len(vocabulary) == len(MARKERS):
        raise DvcError("split train has no caption with a word in it; give an unlabelled split another name")
    return Collected(annotated, tasks, vocabulary, width, source.origin, skip_bad)


def preprocess(
    features: Paths,
    splits: Mapping[str, Paths],
    out: PathLike,
    *,
    proposals: Paths | None = None,
    text_rules: str = "unicode",
    row_rate: float | None = None,
    hold_out: float = 0.1,
    skip_bad: bool = False,
    columns: Mapping[str, str] | None = None,
    fps: float | None = None,
    join_features: bool = False,
    beam_args: Sequence[str] = (),
) -> Manifest:
    """Write the records that training and prediction read, and return their manifest.

    Args:
        features: A folder or file of features, or several.
        splits: Each split's annotation files. The vocabulary comes from `train`. An empty list makes an
            unlabelled split of the videos that no other split names.
        out: The folder to write. Records that are there stay whole until the new ones are.
        proposals: Files of proposals to store with the videos.
        text_rules: `unicode`, `das` or `tsrm`.
        row_rate: Feature rows a second, for videos whose duration nothing else gives.
        hold_out: The share of `train` that becomes `val` when there is no such split; 0 for none.
        skip_bad: Leave out, and list in the manifest, videos with missing or bad features.
        columns: A table's own names for some of video, start, end, sentence, score and duration.
        fps: The rate of labels whose times are frames or timecodes.
        join_features: Each of `features` holds other features of the same videos; put them side by side.
        beam_args: Beam's own flags.
    """
    check_rules(text_rules)
    if row_rate is not None and not 0 < row_rate < math.inf:
        raise DvcError(f"--row-rate must be a positive number of rows a second, not {row_rate}")
    if not 0 <= hold_out < 1:
        raise DvcError(f"--hold-out must be at least 0 and below 1, not {hold_out}")
    options = pipeline_options(beam_args)
    inputs = [path for given in (features, proposals, *splits.values()) for path in as_paths(given)]
    check_outputs([out], inputs)
    source = open_features(as_paths(features), join_features)
    found = collect(source, splits, text_rules, skip_bad, hold_out, proposals, columns=columns, fps=fps)
    return found.write(out, options, row_rate)
