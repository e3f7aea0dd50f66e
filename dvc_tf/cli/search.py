"""Find the moments of an archive that fit a text, by their pictures, captions and speech.

A PATH is a video, a caption file, a folder of either, or a folder that `dvc-tf extract` wrote.
What a search needs of videos and captions is built once, in your cache folder.

examples: dvc-tf search "a dog jumps into a pool" videos/
          dvc-tf search "Okonkwo" videos/ captions.json --clips clips/ --out results.html
"""

import argparse
import logging

from dvc_tf.cli import terminal
from dvc_tf.cli.call import call
from dvc_tf.cli.labels import add_label_options


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "text", metavar="TEXT", help="what can be seen or is said, in English; or exact words in any language"
    )
    add("features", nargs="+", metavar="PATH", help="videos, features or captions; they are joined by name")
    add("--top", type=int, default=10, metavar="N", help="the most moments to give (default: 10)")
    add(
        "--json", action="store_true", help="print a list of objects with video, timestamp, score and matched"
    )
    add("--clips", metavar="FOLDER", help="write each result there as an MP4, with its sound")
    add("--out", metavar="FILE", help="write a page that plays the results (.html), or their JSON (.json)")
    add(
        "--videos", action="append", metavar="PATH", help="a video or a folder to cut from, but not to search"
    )
    add_label_options(parser)


def run(args: argparse.Namespace) -> None:
    from dvc_tf.formats.cues import clock, one_line
    from dvc_tf.formats.labels.search_results import results_json
    from dvc_tf.workflows.search import search

    moments = call(search, args)
    if not moments:
        logging.getLogger("dvc_tf.search").info("Nothing fits.")
    terminal.prepare_for("json" if args.json else "text")
    if args.json:
        print(results_json(moments), end="")
        return
    width = len(clock(max((moment.end for moment in moments), default=0), decimals=1))
    for moment in moments:
        start, end = (clock(time, decimals=1).rjust(width) for time in (moment.start, moment.end))
        matched = f'  "{moment.matched}"' if moment.matched else ""
        print(f"{moment.score:.3f}  {start} - {end}  {one_line(moment.video)}{matched}")
