"""The few videos that a rehearsal runs on."""

from collections.abc import Collection, Mapping

from dvc_tf.formats.ids import match_ids
from dvc_tf.records import folder as folders
from dvc_tf.records.manifest import KIND
from dvc_tf.records.reader import Records
from dvc_tf.records.writer import WrittenSplit, finish, write_videos
from dvc_tf.timeline import Timing


def timings(records: Records, name: str) -> dict[str, Timing]:
    """A split's videos by id."""
    split = records.split(name)
    return {
        x.video_id: Timing(x.duration, x.num_rows, x.segments) for x in map(split.labels, range(len(split)))
    }


def typical(videos: Mapping[str, Timing], count: int) -> list[str]:
    """Labelled videos spread from the smallest to the largest, so ordered that any first few are too."""
    labelled = [video for video in videos if len(videos[video].segments)]
    ranked = sorted(labelled, key=lambda video: (len(videos[video].segments), videos[video].num_rows, video))
    count = min(count, len(ranked))
    evenly = [ranked[(2 * i + 1) * len(ranked) // (2 * count)] for i in range(count)]
    # With its bits reversed, a count from 1 goes to 1/2, 1/4, 3/4, 1/8 and so on, and ends at 0.
    order = sorted(range(count), key=lambda i: f"{i:032b}"[::-1])
    return [evenly[i] for i in (*order[1:], *order[:1])]


def largest(videos: Mapping[str, Timing]) -> list[str]:
    """Those that need the most memory: by their rows, their events, and the product of the two."""
    sizes = {video: (x.num_rows, len(x.segments)) for video, x in videos.items() if len(x.segments)}
    keys = (lambda v: sizes[v], lambda v: sizes[v][::-1], lambda v: sizes[v][0] * sizes[v][1])
    return sorted({max(sizes, key=key) for key in keys}) if sizes else []


def copy_videos(records: Records, out: str, ids: Mapping[str, Collection[str]]) -> None:
    """Write records of each split's `ids`, with the vocabulary of all."""
    with folders.writing(out, KIND) as folder:
        written = {}
        for name, own in ids.items():
            split = records.split(name)
            videos = (split[position] for position, video in enumerate(split.ids) if video in own)
            files = ({video: file[video] for video in match_ids(file, own)} for file in split.references())
            written[name] = WrittenSplit([write_videos(folder, name, 0, videos)], [x for x in files if x])
        manifest = records.manifest
        finish(folder, written, records.vocabulary, manifest.feature_width, manifest.feature_origin)
