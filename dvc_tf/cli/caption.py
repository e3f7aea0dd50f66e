"""Find the events in videos and write a sentence for each.

With --model or --server a trained model does the work. With neither, a pretrained model describes each
event's frames: it needs no training, is downloaded on first use, and can be wrong. An input that cannot be
captioned is named at the end and does not stop the others. With --out, other flags, such as --runner, go to
Beam, which spreads the inputs over its workers.

examples: dvc-tf caption clip.mp4 --summary
          dvc-tf caption door.mp4 --skip-idle --context "a shop's entrance"
          dvc-tf caption clip.mp4 --endpoint http://127.0.0.1:8000/v1 --endpoint-model NAME
          dvc-tf caption videos/ --model runs/das --format srt --out subtitles/ --resume
          dvc-tf caption talk.mp4 --speech --out talk.html
          dvc-tf caption clip.npy --duration 95 --server http://127.0.0.1:8501
"""

import argparse
import inspect

from tqdm import tqdm

from dvc_tf import runtime
from dvc_tf.cli import terminal
from dvc_tf.cli.labels import add_label_options
from dvc_tf.cli.train import add_allow_code
from dvc_tf.errors import DvcError
from dvc_tf.formats.outputs import FORMATS
from dvc_tf.timeline import Event

PASSES_FLAGS = True


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="a video, a feature file, or a folder of either")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--model", action="append", metavar="FOLDER", help="from adapt, train or export; or several runs")
    source("--server", metavar="URL", help="the http://, https:// or grpc:// address of a served model")
    source(
        "--pretrained",
        metavar="ID_OR_FOLDER",
        help="a SmolVLM (default: HuggingFaceTB/SmolVLM2-500M-Video-Instruct)",
    )
    source(
        "--endpoint",
        metavar="URL",
        help="an OpenAI-compatible API that is sent the frames; its key, if any, is $DVC_TF_API_KEY",
    )
    source("--describer", metavar="MODULE:CLASS", help="a describer of your own; see docs/architecture.md")
    add("--events", metavar="FILE", help="caption the spans of these annotations or proposals")
    add("--truth", metavar="FILE", help="annotations to show on the html page beside the captions")
    add("--format", choices=FORMATS, help="default: what --out ends in, else text")
    add("--out", metavar="PATH", help="a file, or a folder with a file for each input (default: print)")
    add("--resume", action="store_true", help="skip what --out holds from the same input, model and options")
    add("--speech", action="store_true", help="also write down the spoken words; needs the speech extra")
    add("--summary", action="store_true", help="also sum each video up in a few statements with their times")

    add = parser.add_argument_group("with no trained model").add_argument
    add("--endpoint-model", metavar="NAME", help="the vision model's name at --endpoint")
    add("--context", metavar="TEXT", help="what the footage is, and its words")
    add("--prompt", metavar="TEXT", help="the question to ask of each event")
    add("--language", metavar="NAME", help="the language to write in; the local model has only English")
    add("--detail", choices=["coarse", "normal", "fine"], default="normal", help="how finely to cut events")
    add("--skip-idle", action="store_true", help="leave out the events in which nothing moves")

    add = parser.add_argument_group("with a trained model").add_argument
    add("--name", default="dvc", help="the model's name on the server (default: dvc)")
    add("--duration", type=float, metavar="SECONDS", help="how long the video of a feature file is")
    add_allow_code(parser)
    add_label_options(parser)


class _Printer:
    """Prints each event as it is found, under its video's name if there are `several`."""

    def __init__(self, several: bool) -> None:
        self._several = several
        self.last: str | None = None

    def __call__(self, name: str, event: Event, duration: float) -> None:
        from dvc_tf.formats.cues import one_line
        from dvc_tf.formats.labels.transcript import lines

        with tqdm.external_write_mode():
            if self._several and name != self.last:
                if self.last is not None:
                    print()
                print(one_line(name))
            print(lines([event], duration), end="", flush=True)
        self.last = name


def run(args: argparse.Namespace) -> None:
    from dvc_tf.captioning.inputs import find_inputs
    from dvc_tf.formats.labels.transcript import summary_lines
    from dvc_tf.workflows.caption import caption
    from dvc_tf.workflows.load import load

    format, printer = args.format or "text", None
    if args.out is None:
        files, failures = find_inputs(args.inputs)
        if FORMATS[format].one_video and len(files) > 1:
            raise DvcError(f"{format} holds one video; for several, give --out a folder")
        terminal.prepare_for(format)
        several = len(files) + len(failures) > 1
        # Text is in time order, which given spans need not be, and each summary goes under its own events.
        if format == "text" and args.events is None and not (several and args.summary):
            printer = _Printer(several)
    keywords = {*inspect.signature(caption).parameters, *inspect.signature(load).parameters}
    options = {name: value for name, value in vars(args).items() if name in keywords}
    with runtime.orderly_termination():
        result = caption(**options, on_event=printer)
    if args.out is None and (printer is None or printer.last is None):
        print(result.render(format), end="", flush=True)
    elif args.out is None:
        for video in result.videos.values():
            print(summary_lines(video.summary), end="", flush=True)
    if result.failures:
        count = f"{len(result.failures)} of {len(result.failures) + len(result.videos)} inputs failed:"
        raise DvcError("\n".join([count, *result.failures.values()]))
