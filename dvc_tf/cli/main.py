"""The `dvc-tf` command.

Each command is a module of this package with `configure(parser)`, `run(args)` and a docstring that ends
in an example. Only the chosen command's module is imported, and it imports its workflow inside `run`.
A module that sets `PASSES_FLAGS` gets the flags that it does not know as `args.beam_args`.
"""

import argparse
import importlib
import logging
import sys
from collections.abc import Sequence

from dvc_tf import runtime
from dvc_tf.cli import terminal
from dvc_tf.errors import DvcError

COMMANDS = {
    "caption": "caption videos or feature files",
    "review": "correct captions in a browser",
    "adapt": "teach the pretrained models your labels' words and events",
    "convert": "write captions in another format",
    "search": "find moments by their pictures, captions and speech",
    "demo": "run every step on a small generated data set",
    "extract": "turn videos into features",
    "preprocess": "turn features and annotations into records",
    "train": "train a recipe on records",
    "predict": "caption a split of the records",
    "evaluate": "score predictions against references",
    "reproduce": "train and score a list of recipes, and print their table",
    "export": "write a SavedModel for TF Serving",
    "serve": "serve exported models",
}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("dvc-tf", version("dvc-tf"))
        parser.exit()


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = terminal.Parser(
        prog="dvc-tf",
        description="Find the events in a video and write a sentence for each.",
        epilog="example: dvc-tf caption clip.mp4",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name in argv[:1]:
            module = importlib.import_module(f"dvc_tf.cli.{name}")
            command.description = module.__doc__
            module.configure(command)
            command.set_defaults(run=module.run, passes_flags=getattr(module, "PASSES_FLAGS", False))
    args, rest = parser.parse_known_args(argv)
    if rest and not getattr(args, "passes_flags", False):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    args.beam_args = rest
    return args


def _log_to_stderr() -> None:
    logger = logging.getLogger("dvc_tf")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.handlers[0].setFormatter(terminal.Formatter())
    logger.setLevel(logging.INFO)
    logger.propagate = False


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv`, the process is taken to be this command and nothing else."""
    if argv is None:
        runtime.own_process()
    try:
        with terminal.guarded_output():
            args = _parse(sys.argv[1:] if argv is None else argv)
            runtime.quiet_tensorflow()
            _log_to_stderr()
            return args.run(args) or 0
    except DvcError as error:
        print(terminal.message(f"dvc-tf: error: {error}"), file=sys.stderr)
        return 1
    except BrokenPipeError:
        return 141
    except KeyboardInterrupt:
        print("dvc-tf: interrupted", file=sys.stderr)
        return 130
