"""Correct captions beside their videos, in a browser. Open the address that is printed, with its token.

Every change is saved at once. JSON from `caption` is changed in place, and its first version is kept as
NAME.json.orig. Any other labels stay as they are: the corrected ones go to NAME.reviewed.json, or to
NAME.EXTENSION.reviewed.json where other labels have that name.

example: dvc-tf caption videos/ --out draft.json
         dvc-tf review draft.json --videos videos/
"""

import argparse

from dvc_tf.cli.labels import add_label_options, label_options
from dvc_tf.editor import PORT


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("captions", metavar="CAPTIONS", help="what `caption` wrote, any labels, or a folder of labels")
    add(
        "--videos",
        action="append",
        required=True,
        metavar="PATH",
        help="a video or a folder; may be repeated",
    )
    add("--port", type=int, default=PORT, help="on 127.0.0.1; 0 takes a free one (default: %(default)s)")
    add("--least-sure-first", action="store_true", help="begin with the least sure events of all videos")
    add_label_options(parser)


def run(args: argparse.Namespace) -> None:
    from dvc_tf.workflows.review import review

    review(
        args.captions,
        args.videos,
        port=args.port,
        least_sure_first=args.least_sure_first,
        **label_options(args),
    )
