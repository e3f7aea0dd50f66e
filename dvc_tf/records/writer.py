"""Turns written shards into a finished folder of records."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from dvc_tf.records import folder as folders
from dvc_tf.records import schema
from dvc_tf.records.manifest import KIND, Manifest, SplitInfo
from dvc_tf.records.schema import VideoRecord
from dvc_tf.records.shards import write_shard
from dvc_tf.records.vocabulary import Vocabulary
from dvc_tf.storage import digests
from dvc_tf.timeline import Event


@dataclass
class WrittenSplit:
    """A split whose shards, each the value of `write_videos`, are in the folder."""

    shards: list[dict[str, Any]]
    references: Sequence[Mapping[str, Sequence[Event]]]
    repairs: dict[str, int] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    held_out_from: str | None = None


def write_videos(folder: str, split: str, number: int, records: Iterable[VideoRecord]) -> dict[str, Any]:
    """Write one shard, and return its part of the index with its counts."""
    counts: Counter[str] = Counter()

    def encoded() -> Iterator[tuple[str, bytes, bytes]]:
        for record in records:
            counts.update(
                videos=1,
                events=len(record.segments),
                other_sentences=sum(map(len, record.other_sentences)),
                proposals=len(record.proposals),
                rows=len(record.features),
            )
            yield record.video_id, *schema.encode(record)

    return {**write_shard(folder, f"{split}-{number:05d}", encoded()), "counts": counts}


def _describe(folder: str, name: str, split: WrittenSplit) -> SplitInfo:
    index = [
        {"file": shard["file"], "entries": shard["entries"]} for shard in split.shards if shard["entries"]
    ]
    references = [
        {video: [[e.start, e.end, e.sentence] for e in events] for video, events in reference.items()}
        for reference in split.references
    ]
    counts = sum((Counter(shard["counts"]) for shard in split.shards), Counter())
    return SplitInfo(
        **{key: counts[key] for key in ("videos", "events", "other_sentences", "proposals", "rows")},
        **{key: counts[key] for key in ("by_model", "by_person", "checked")},
        repairs=dict(sorted(split.repairs.items())),
        skipped=dict(sorted(split.skipped.items())),
        labels="model-labelled" if 0 < counts["by_model"] == counts["events"] else None,
        held_out_from=split.held_out_from,
        shards=[shard["file"] for shard in index],
        index_file=folders.put_json(folder, f"{name}-index", index),
        references_file=folders.put_json(folder, f"{name}-references", references),
    )


def finish(
    folder: str,
    splits: Mapping[str, WrittenSplit],
    vocabulary: Vocabulary,
    feature_width: int,
    feature_origin: dict[str, Any] | None,
) -> Manifest:
    """Write indexes, references and vocabulary, then the manifest. Call it inside `folder.writing`."""
    infos = {name: _describe(folder, name, split) for name, split in splits.items()}
    vocabulary_file = folders.put_json(folder, "vocabulary", vocabulary.to_json())
    files = [vocabulary_file]
    for info in infos.values():
        files += [*info.shards, info.index_file, info.references_file]
    manifest = Manifest(
        fingerprint=digests.short(json.dumps([sorted(files), feature_origin], sort_keys=True).encode()),
        feature_width=feature_width,
        feature_origin=feature_origin,
        text_rules=vocabulary.rules,
        vocabulary_size=len(vocabulary),
        vocabulary_fingerprint=vocabulary.fingerprint,
        vocabulary_file=vocabulary_file,
        splits=infos,
    )
    folders.commit(folder, KIND, files, asdict(manifest))
    return manifest
