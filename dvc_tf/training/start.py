"""What precedes the first stage: choosing the videos, and the first weights."""

import hashlib
import logging
import math
from collections.abc import Sequence

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.formats.ids import match_ids
from dvc_tf.progress import bar
from dvc_tf.records.reader import Records
from dvc_tf.records.vocabulary import END, MARKERS, UNKNOWN, Vocabulary
from dvc_tf.runs.config import PARTS, Recipe
from dvc_tf.runs.run import VOCABULARY_FILE, Extent, RunInfo
from dvc_tf.runs.system import System
from dvc_tf.runs.weights import load_arrays
from dvc_tf.training.batches import Source, model_ids
from dvc_tf.training.known_events import known_events
from dvc_tf.training.remember import remember
from dvc_tf.training.stage import all_labels, timing

logger = logging.getLogger(__name__)
MAX_FITTED_ROWS = 200_000


def choose_videos(recipe: Recipe, records: Records) -> tuple[list[Source], Source | None]:
    """The training split, then any validation videos that enlarge it; and the videos left for validation."""
    data, train = recipe.data, records.split(recipe.data.train)
    if not train.info.events:
        raise DvcError(f"{records.folder}: split {data.train} has no captions to train on")
    sources = [Source(train, range(len(train)))]
    info = records.manifest.splits.get(data.validation)
    if info is None or not info.events:
        if data.enlarge or data.validation != "val":
            raise DvcError(f"{records.folder}: there is no split named {data.validation} with captions")
        logger.warning(
            "%s has no labelled split named val: each stage keeps its last weights", records.folder
        )
        return sources, None
    if data.validation == data.train:
        raise DvcError(
            f"data.train and data.validation both name split {data.train}; scores would be too high"
        )
    split = records.split(data.validation)
    order = sorted(
        range(len(split)),
        key=lambda i: hashlib.sha256(f"{data.enlarge_seed} {split.ids[i]}".encode()).digest(),
    )
    moved = min(round(data.enlarge * len(split)), len(split) - 1)
    if moved:
        sources.append(Source(split, sorted(order[:moved])))
        logger.info(
            "training on %d of the %d validation videos too; they cannot be scored", moved, len(split)
        )
    return sources, Source(split, order[moved:])


def seen_in_other_splits(records: Records, sources: Sequence[Source]) -> set[str]:
    """The videos that are trained on though a split for scoring has them too, under that split's ids."""
    train = sources[0].split
    seen = {source.split.ids[i] for source in sources[1:] for i in source.positions}
    places = {video: i for i, video in enumerate(train.ids)}
    for name in records.manifest.splits.keys() - {train.name}:
        split = records.split(name)
        matches = match_ids(split.ids, places)
        pairs = ((split[i], train[places[matches[v]]]) for i, v in enumerate(split.ids) if v in matches)
        both = [
            own.video_id
            for own, other in pairs
            if other.tokens and np.array_equal(own.features, other.features)
        ]
        if both:
            logger.warning("%d videos of split %s are trained on, so they cannot be scored", len(both), name)
        seen.update(both)
    return seen


def measure(sources: Sequence[Source]) -> Extent:
    sizes = np.array([(x.duration, x.num_rows, len(x.segments)) for x in all_labels(sources)])
    seconds, rows, events = sizes.max(0).tolist()
    return Extent(
        seconds=seconds, rows=rows, events=events, seconds_per_row=np.median(sizes[:, 0] / sizes[:, 1])
    )


def first_vocabulary(recipe: Recipe, records: Records, init: str | None) -> Vocabulary:
    vocabulary = records.vocabulary.cut(recipe.text.min_count)
    if init:
        known = Vocabulary.load(storage.join(init, VOCABULARY_FILE))
        vocabulary = known.extended(vocabulary)
        logger.info(
            "%d new words join the %d of %s", len(vocabulary) - len(known), len(known) - len(MARKERS), init
        )
    elif len(vocabulary) == len(MARKERS):
        if len(records.vocabulary) == len(MARKERS):
            raise DvcError(f"{records.folder}: the training captions hold no words")
        logger.warning(
            "no word occurs text.min_count (%d) times, so all words are kept", recipe.text.min_count
        )
        return records.vocabulary
    counts, kept = records.vocabulary.counts, set(vocabulary.words)
    rare = [n for word, n in zip(records.vocabulary.words, counts, strict=True) if word not in kept]
    lost = sum(rare) / sum(counts)
    if lost > 0.1:
        logger.warning(
            "%.0f%% of the captions' words are too rare to learn; try --set text.min_count=1", 100 * lost
        )
    return vocabulary


def copy_weights(system: System, records: Records, init: str) -> set[str]:
    """Take over each part that the run `init` has under the same name, and return their roles."""
    info, recipe = RunInfo.load(init), system.recipe
    info.check_features(init, system.feature_width, records.manifest.feature_origin, records.folder)
    theirs = info.recipe.features
    if (theirs.standardise, theirs.pca) != (recipe.features.standardise, recipe.features.pca):
        raise DvcError(f"{init}: set features.standardise and features.pca as it has them: {theirs}")
    parts = {role: (getattr(info.recipe, role), getattr(recipe, role)) for role in PARTS}
    roles = {"features"} | {
        role for role, (old, new) in parts.items() if old and new and old.name == new.name
    }
    arrays = load_arrays(storage.join(init, info.weights_file))
    known = len(Vocabulary.load(storage.join(init, VOCABULARY_FILE)))
    fresh = []
    for path, variable in system.variables.items():
        role = path.split("/")[0]
        if role not in roles:
            continue
        if path not in arrays:
            fresh.append(path)
            continue
        old, new = arrays[path], np.array(variable.numpy())
        sizes = zip(old.shape, new.shape, strict=False)
        if old.ndim != new.ndim or any(
            a != b and (a, b) != (known, len(system.vocabulary)) for a, b in sizes
        ):
            raise DvcError(
                f"{init}: its {path} has shape {old.shape}, but the recipe's has {new.shape}; give the "
                f"{role} the same sizes, or train the recipe {storage.join(init, 'recipe.yaml')}"
            )
        if new.ndim == 1:  # A new word starts with fresh weights, and as unlikely as the rarest old one.
            new[:] = old.min()
        new[tuple(map(slice, old.shape))] = old
        variable.assign(new)
    logger.info("taken from %s: %s", init, ", ".join(sorted(roles)))
    if fresh:
        logger.info(
            "%s lacks %d of their weights, such as %s; those start afresh", init, len(fresh), fresh[0]
        )
    return roles


def check_stages(system: System, taken: set[str]) -> None:
    """Every part with weights must be trained or `taken` from a run, and before a stage builds on it."""
    waiting = {role for role in PARTS if (part := getattr(system, role)) and part.trainable_weights} - taken
    for name, stage in system.recipe.stages.items():
        needs = set()
        if stage.job == "division" or (stage.part == "captioner" and system.captioner.needs_division):
            needs.add("segment_captioner")
        if stage.job == "selector" or (stage.events == "candidates" and not stage.proposer_weight):
            needs.add("proposer")
        if stage.job == "scst":
            needs.add("captioner")
        if missing := needs & waiting:
            raise DvcError(
                f"stage {name} needs a trained {min(missing)}: put a stage for it earlier, or use --init. "
                "New stages follow the base's; to move one of those, set it to null and add it renamed"
            )
        waiting -= {stage.part, "proposer"} if stage.proposer_weight else {stage.part}
    if waiting:
        role = min(waiting)
        without = {"selector": " set selector.name=top_k,", "captioner": ""}.get(role, f" set {role}=null,")
        raise DvcError(f"no stage trains the {role}; add one,{without} or take it from a run with --init")


def adapt(system: System, source: Source, taken: set[str]) -> None:
    """Fit the normalisation, anchors and the like to the training split, but for the parts `taken`."""
    check_stages(system, taken)
    if empty := sum(not labels.tokens for labels in all_labels([source])):
        logger.warning("%d training videos have no events, and are not trained on", empty)
    if "features" not in taken:
        every = math.ceil(source.split.info.rows / MAX_FITTED_ROWS)
        positions = bar("feature statistics", iterable=source.positions, unit="video")
        videos = (source.split[position].features for position in positions)
        system.features.adapt(rows[i % min(every, len(rows)) :: every] for i, rows in enumerate(videos))
    for role in PARTS:
        part = getattr(system, role)
        if part is None or role in taken:
            continue
        if role in ("proposer", "selector"):
            part.adapt([timing(system, labels) for labels in all_labels([source]) if labels.tokens])
        else:
            counts = np.array(system.vocabulary.counts)
            counts[END] = counts[UNKNOWN] = source.split.info.events
            part.adapt(counts)


def fill_memory(system: System, records: Records, sources: Sequence[Source]) -> None:
    """It always comes from these records, even when fine-tuning."""
    if system.memory:
        events = known_events(sources, system.prepare_rows, model_ids(records, system.vocabulary))
        total = sum(len(labels.tokens) for labels in all_labels(sources))
        logger.info("memory: learning from %d of the %d training events", len(events), total)
        remember(system.memory, events)
