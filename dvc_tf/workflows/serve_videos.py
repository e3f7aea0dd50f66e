"""What `serve` does with an uploaded video: the same as `caption` does with a file."""

from dvc_tf import runtime
from dvc_tf.captioning.inputs import Input
from dvc_tf.captioning.outputs import CaptionResult
from dvc_tf.captioning.pretrained.describer import Unavailable
from dvc_tf.captioning.trained import Trained
from dvc_tf.captioning.untrained import Untrained
from dvc_tf.errors import DvcError
from dvc_tf.media.container import probe
from dvc_tf.serving.admission import timed_out
from dvc_tf.serving.limits import Limits
from dvc_tf.serving.protocol import ServingError
from dvc_tf.serving.uploads import VIDEO_NAME, Upload, Videos
from dvc_tf.timeline import Timeline

MOST_AT_ONCE = 4


def _reply(source: Trained | Untrained, upload: Upload) -> str:
    try:
        events, seconds = source(Input(VIDEO_NAME, upload.path))
    except Unavailable as error:
        raise ServingError("UNAVAILABLE", str(error)) from error
    return CaptionResult({VIDEO_NAME: Timeline(tuple(events), seconds)}).render("json")


def trained(limits: Limits, max_seconds: float) -> Videos:
    """Captions with the model that the server hands over."""
    if not max_seconds > 0:
        raise DvcError(f"max_video_seconds must be above 0, not {max_seconds}")

    def check(path: str) -> None:
        if (seconds := probe(path).duration) > max_seconds:
            raise DvcError(f"{path}: it lasts {seconds:g} s, and this server's limit is {max_seconds:g} s")

    at_once = min(runtime.cores(), MOST_AT_ONCE)
    return Videos(check, lambda upload: _reply(Trained(upload.model), upload), limits, at_once)


def untrained(videos: Videos, pretrained: str | None) -> Videos:
    """The same checks and limits, with no trained model. One video at a time keeps every core busy."""
    source = Untrained(pretrained)
    source.load()

    def caption(upload: Upload) -> str:
        def go_on(*_: object) -> None:
            if upload.dropped.is_set():
                raise timed_out()

        source.on_event = go_on
        return _reply(source, upload)

    return videos._replace(caption=caption, at_once=1)
