"""Write captions or labels in another format, without captioning again.

Whatever the new format can hold is kept. A different file in the way is kept too, under a backup name.

examples: dvc-tf convert draft.json
          dvc-tf convert draft.json --out draft.csv
          dvc-tf convert draft.json --format srt --out subtitles/
          dvc-tf convert clip.srt --videos clip.mp4 --out clip.html
"""

import argparse

from dvc_tf.cli import terminal
from dvc_tf.cli.labels import add_label_options, label_options
from dvc_tf.formats.outputs import FORMATS


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("captions", metavar="CAPTIONS", help="what `caption` wrote, any labels, or a folder of labels")
    add("--out", metavar="PATH", help="a file, or a folder with a file for each video (default: print)")
    endings = " ".join(entry.extension for entry in FORMATS.values())
    add(
        "--format",
        choices=list(FORMATS),
        help=f"default: what --out ends in ({endings}), or text when printing",
    )
    add("--videos", action="append", metavar="PATH", help="a video or a folder: for pages, and for durations")
    add_label_options(parser)


def run(args: argparse.Namespace) -> None:
    from dvc_tf.workflows.convert import convert

    result = convert(args.captions, args.out, videos=args.videos, format=args.format, **label_options(args))
    if args.out is None:
        terminal.prepare_for(args.format or "text")
        print(result, end="")
