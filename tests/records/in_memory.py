from dvc_tf.records import folder as folders
from dvc_tf.records.manifest import KIND
from dvc_tf.records.writer import WrittenSplit, finish, write_videos
from dvc_tf.timeline import Event


def write_records(folder, splits, vocabulary):
    """Write records that are already in memory, as they are and without Beam."""
    widths = {record.features.shape[1] for records in splits.values() for record in records}
    if len(widths) != 1:
        raise ValueError(f"records need one feature width, not {sorted(widths)}")
    with folders.writing(folder, KIND) as path:
        written = {}
        for name, records in splits.items():
            events = {
                r.video_id: [
                    Event(a, b, s) for k, (a, b) in enumerate(r.segments.tolist()) for s in r.references(k)
                ]
                for r in records
                if r.sentences
            }
            written[name] = WrittenSplit([write_videos(path, name, 0, records)], [events] if events else [])
        return finish(path, written, vocabulary, widths.pop(), None)
