"""Find the moments of an archive that fit a description, with no captions and no training.

FEATURES is a folder that `dvc-tf extract` wrote. The best moments are printed even if none
fits well.

examples: dvc-tf extract videos/ --out features/
          dvc-tf search "a dog jumps into a pool" features/
"""

import argparse
import json


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("text", metavar="TEXT", help="what can be seen, in English")
    add("features", metavar="FEATURES", help="a folder of `dvc-tf extract`")
    add("--top", type=int, default=10, metavar="N", help="how many moments to print (default: 10)")
    add("--json", action="store_true", help="print a list of objects with video, timestamp and score")


def run(args: argparse.Namespace) -> None:
    from dvc_tf.formats.cues import clock, one_line
    from dvc_tf.workflows.search import search

    moments = search(args.text, args.features, top=args.top)
    if args.json:
        found = [{"video": m.video, "timestamp": [m.start, m.end], "score": m.score} for m in moments]
        print(json.dumps(found, indent=1))
        return
    width = len(clock(max(moment.end for moment in moments), decimals=1))
    for moment in moments:
        start, end = (clock(time, decimals=1).rjust(width) for time in (moment.start, moment.end))
        print(f"{moment.score:.3f}  {start} - {end}  {one_line(moment.video)}")
