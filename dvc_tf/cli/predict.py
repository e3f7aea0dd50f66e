"""Caption a split of the records, and write ActivityNet submission JSON. Several runs are an ensemble.

example:
  dvc-tf predict run --records records --split val --events truth --out predictions.json
"""

import argparse

from dvc_tf.cli.call import call
from dvc_tf.cli.train import add_allow_code, add_overrides


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a folder that train wrote")
    parser.add_argument("--records", required=True, help="the folder that preprocess wrote")
    parser.add_argument("--split", required=True, metavar="NAME", help="the split to caption")
    parser.add_argument(
        "--events",
        choices=["learnt", "truth", "stored"],
        default="learnt",
        help="the events that the run finds (default), the true ones, or its choice of the stored proposals",
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="the JSON file to write")
    add_allow_code(parser)
    add_overrides(parser, "decoding.search=beam")
    parser.add_argument(
        "--shuffle-features",
        type=int,
        metavar="SEED",
        help="a control: give each video another video's features",
    )


def run(args: argparse.Namespace) -> None:
    from dvc_tf.workflows.predict import predict

    call(predict, args)
    print(args.out)
