"""Find the events in videos and write a sentence for each.

With --model or --server a trained model does the work. With neither, a pretrained frame captioner does:
it needs no training, is downloaded on first use, and can be wrong. An input that cannot be captioned is
named at the end and does not stop the others.

examples: dvc-tf caption clip.mp4
          dvc-tf caption videos/ --model runs/das --format srt --out subtitles/
          dvc-tf caption clip.npy --duration 95 --server http://127.0.0.1:8501
"""

import argparse
import sys

from dvc_tf.errors import DvcError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="a video, a feature file, or a folder of either")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--model", action="append", metavar="RUN_OR_MODEL_BASE", help="repeat it for an ensemble of runs")
    source("--server", metavar="URL", help="the http://, https:// or grpc:// address of a served model")
    source(
        "--pretrained",
        metavar="ID_OR_FOLDER",
        help="a SmolVLM frame captioner (default: HuggingFaceTB/SmolVLM2-256M-Video-Instruct)",
    )
    add("--name", default="dvc", help="the model's name on the server (default: dvc)")
    add("--duration", type=float, metavar="SECONDS", help="how long the video of a feature file is")
    add("--events", metavar="FILE", help="caption the spans of these annotations or proposals")
    add("--truth", metavar="FILE", help="annotations to show on the html page beside the captions")
    add(
        "--format",
        choices=["text", "json", "srt", "vtt", "html"],
        help="default: what --out ends in, else text",
    )
    add("--out", metavar="PATH", help="a file, or a folder with a file for each input (default: print)")


def run(args: argparse.Namespace) -> None:
    from dvc_tf.workflows.caption import caption
    from dvc_tf.workflows.caption_inputs import find_inputs
    from dvc_tf.workflows.caption_outputs import ONE_VIDEO_FORMATS

    if args.out is None and args.format in ONE_VIDEO_FORMATS and len(find_inputs(args.inputs)[0]) > 1:
        raise DvcError(f"{args.format} holds one video; for several, give --out a folder")
    options = ("model", "server", "name", "pretrained", "duration", "events", "truth", "format", "out")
    result = caption(args.inputs, **{option: getattr(args, option) for option in options})
    if args.out is None:
        content = result.render(args.format or "text")
        if hasattr(
            sys.stdout, "reconfigure"
        ):  # Files are UTF-8 whatever the locale; text is for the terminal.
            encoding = None if args.format in (None, "text") else "utf-8"
            sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
        print(content, end="", flush=True)
    if result.failures:
        count = f"{len(result.failures)} of {len(result.failures) + len(result.videos)} inputs failed:"
        raise DvcError("\n".join([count, *result.failures.values()]))
