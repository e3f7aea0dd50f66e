"""Teach the pretrained models your words, level of detail and events, from videos and their labels.

Some videos are held out, and what does not gain on them stays as it was. Drafts that nobody has checked are
not learnt from. A killed run goes on where it stopped, and a later one with more labels reads only those.
MODEL is a few megabytes, for `caption --model` and `serve`. Other flags go to Beam.

example: dvc-tf adapt labels.json --videos videos/ --out model
"""

import argparse

from dvc_tf.cli.labels import add_label_options, label_options

PASSES_FLAGS = True


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("labels", nargs="+", metavar="LABELS", help="a file or a folder of labels, in English")
    add("--videos", required=True, action="append", metavar="PATH", help="a video or a folder; repeatable")
    add("--out", required=True, metavar="MODEL", help="the folder to write; MODEL-report.html goes beside it")
    add("--pretrained", metavar="ID_OR_FOLDER", help="the SmolVLM to start from (default: as for caption)")
    add("--cache", metavar="FOLDER", help="for the costly work, about 2.5 MB an event (default: your cache)")
    add_label_options(parser)


def run(args: argparse.Namespace) -> None:
    from dvc_tf.workflows.adapt import adapt

    options = {"pretrained": args.pretrained, "cache": args.cache, "beam_args": args.beam_args}
    done = adapt(args.labels, args.videos, args.out, **options, **label_options(args))
    print("\n".join(done.verdict))
    print(f"Read its sentences beside their pictures in {done.report}")
    print(f"Use it with: dvc-tf caption VIDEO --model {args.out}")
