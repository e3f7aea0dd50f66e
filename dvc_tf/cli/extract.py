"""Turn videos into features: one row for each sampled frame.

Finished videos are skipped when the command is run again. A video that cannot be read is named at the
end and does not stop the others. Other flags go to Beam.

examples: dvc-tf extract videos/ --out features
          dvc-tf extract videos/ --out features --runner=DaskRunner --dask_client_address=tcp://HOST:8786
"""

import argparse

from dvc_tf.media.encoders import BEST, ENCODERS

PASSES_FLAGS = True


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="VIDEO_OR_FOLDER", help="folders are searched to any depth"
    )
    parser.add_argument("--out", required=True, metavar="FEATURES", help="the folder to write or add to")
    parser.add_argument(
        "--encoder",
        metavar="NAME",
        help=f"best (now {BEST}), {', '.join(ENCODERS)}, or the Hugging Face id or folder of "
        "such a model (default: what FEATURES was begun with, else best)",
    )
    parser.add_argument(
        "--fps", type=float, help="rows a second (default: what FEATURES was begun with, else 1)"
    )


def run(args: argparse.Namespace) -> None:
    from dvc_tf.workflows.extract import extract

    done = extract(args.inputs, args.out, encoder=args.encoder, fps=args.fps, beam_args=args.beam_args)
    videos = f"{len(done.extracted)} video{'' if len(done.extracted) == 1 else 's'}"
    skipped = f", {len(done.skipped)} already finished" if done.skipped else ""
    print(f"{args.out}: {videos} extracted{skipped}; {done.origin['width']} channels a row")
