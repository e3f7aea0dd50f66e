"""Generate a small data set, then extract, preprocess, train DaS, score, export, serve and caption.

It downloads nothing, and takes a few minutes.

example:
  dvc-tf demo --out demo
"""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", default="demo", metavar="DIR", help="the folder for all its files (default: demo)"
    )


def run(args: argparse.Namespace) -> None:
    from dvc_tf.workflows.demo import demo

    result = demo(args.out)
    print("\nThe commands that ran:", *(f"  {command}" for command in result.commands), sep="\n")
    scores = ", ".join(f"{name} {100 * result.scores[name]:.1f}" for name in ("METEOR", "SODA_c", "F1"))
    print(f"\nScores on the generated data, which say nothing about real videos: {scores}")
    print(f"\n{result.video}")
    lines = [(event, "endpoint") for event in result.captions] + [(event, "true") for event in result.truth]
    for event, source in sorted(lines, key=lambda line: line[0].start + line[0].end):
        print(f"  {source:<8} {event.start:5.1f} - {event.end:4.1f} s  {event.sentence}")
    print(f"\nOpen {result.page} to see the video with its timeline.")
