"""TACoS: ActivityNet's layout with times in frames, and `fps` and `num_frames` in place of a duration."""

from dvc_tf.formats import values
from dvc_tf.formats.ids import short_names
from dvc_tf.formats.label_file import LabelFile
from dvc_tf.formats.labels import activitynet
from dvc_tf.timeline import Timeline

SUMMARY = "TACoS's JSON, in frames"


def fits(file: LabelFile) -> bool:
    videos = file.json.values() if isinstance(file.json, dict) else ()
    return any(
        isinstance(v, dict) and v.keys() & {"fps", "num_frames", "duration"} == {"fps", "num_frames"}
        for v in videos
    )


def read(file: LabelFile) -> dict[str, Timeline]:
    videos = {}
    for name, short in short_names(file.json).items():
        with values.at(f"video {name[:200]}"):
            video = file.json[name]
            if not isinstance(video, dict) or not (fps := values.number(video.get("fps"))) > 0:
                raise ValueError('expected an "fps" above 0')
            frames = video | {"duration": video.get("num_frames")}
            videos[values.text(short, "id")] = activitynet.timeline(frames, None, fps)
    return videos
