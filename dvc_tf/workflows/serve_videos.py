"""What `serve` does with an uploaded video: the same as `caption` does with a file."""

import functools

from dvc_tf import runtime
from dvc_tf.captioning.batch import drafts
from dvc_tf.captioning.inputs import Input
from dvc_tf.captioning.interface import VideoCaptioner
from dvc_tf.captioning.trained import TrainedCaptioner
from dvc_tf.errors import DvcError, Unavailable
from dvc_tf.media.container import probe
from dvc_tf.serving.admission import timed_out
from dvc_tf.serving.limits import Limits
from dvc_tf.serving.protocol import ServingError
from dvc_tf.serving.uploads import VIDEO_NAME, Upload, Videos

MOST_AT_ONCE = 4


def _reply(captioner: VideoCaptioner, upload: Upload) -> str:
    def go_on(*_: object) -> None:
        if upload.dropped.is_set():
            raise timed_out()

    try:
        video = captioner.timeline(Input(VIDEO_NAME, upload.path), on_event=go_on)
    except Unavailable as error:
        raise ServingError("UNAVAILABLE", str(error)) from error
    return drafts({VIDEO_NAME: video}, captioner).render("json")


def trained(limits: Limits, max_seconds: float) -> Videos:
    """Captions with the model that the server hands over."""
    if not max_seconds > 0:
        raise DvcError(f"max_video_seconds must be above 0, not {max_seconds}")

    def check(path: str) -> None:
        if (seconds := probe(path).duration) > max_seconds:
            raise DvcError(f"{path}: it lasts {seconds:g} s, and this server's limit is {max_seconds:g} s")

    at_once = min(runtime.cores(), MOST_AT_ONCE)
    return Videos(check, lambda upload: _reply(TrainedCaptioner(upload.model), upload), limits, at_once)


def loaded(videos: Videos, captioner: VideoCaptioner) -> Videos:
    """The same checks and limits, with pretrained models. One video at a time keeps every core busy."""
    return videos._replace(caption=functools.partial(_reply, captioner), at_once=1)
