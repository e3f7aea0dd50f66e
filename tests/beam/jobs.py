"""Both jobs, in two versions that write different output."""

from beam_jobs.divide import divide
from dvc_tf.workflows.preprocess import preprocess
from tests.beam.sample import toy_captioner

RUNNER = ["--runner=FnApiRunner"]


def run_preprocess(folder, out, version):
    rules = ["unicode", "das"][version]
    splits = {"train": folder / "train.json"}
    preprocess(folder / "features", splits, out, text_rules=rules, hold_out=0, beam_args=RUNNER)


def run_divide(folder, out, version):
    divide(folder / "preprocess-old", "train", out, toy_captioner(version), RUNNER)


JOBS = {"preprocess": run_preprocess, "divide": run_divide}
