"""From annotation files to splits: merging several files, and holding videos out."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dvc_tf import storage
from dvc_tf.readers.annotations import read_annotation_file
from dvc_tf.readers.ids import match_ids
from dvc_tf.timeline import Annotation, Event


@dataclass(frozen=True)
class AnnotatedSplit:
    videos: dict[str, Annotation]
    references: list[dict[str, list[Event]]]  # Each labelled file's events, as written
    labels: str | None = None
    held_out_from: str | None = None

    def only(self, ids: Collection[str], held_out_from: str | None = None) -> "AnnotatedSplit":
        references = [{v: file[v] for v in match_ids(file, ids)} for file in self.references]
        videos = {video: found for video, found in self.videos.items() if video in ids}
        return AnnotatedSplit(videos, [file for file in references if file], self.labels, held_out_from)


def read_split(name: str, paths: Sequence[storage.PathLike]) -> AnnotatedSplit:
    """The first file that has events for a video gives its true events. Every file is a reference."""
    videos: dict[str, Annotation] = {}
    references, labels = [], None
    for path in paths:
        file = read_annotation_file(path, name)
        known = match_ids(file.videos, videos)
        for video, annotation in file.videos.items():
            key = known.get(video, video)
            earlier = videos.get(key, annotation)
            duration = annotation.duration if earlier.duration is None else earlier.duration
            videos[key] = Annotation(duration, earlier.events or annotation.events)
        if any(annotation.events for annotation in file.videos.values()):
            references.append({video: list(annotation.events) for video, annotation in file.videos.items()})
        labels = labels or file.labels
    return AnnotatedSplit(videos, references, labels)


def held_out_ids(ids: Collection[str], share: float) -> set[str]:
    """`share` of two or more ids: at least one, never all. The choice depends on the ids alone."""
    ranked = sorted(ids, key=lambda video: hashlib.sha256(video.encode()).digest())
    return set(ranked[: min(max(round(share * len(ids)), 1), len(ids) - 1)])
