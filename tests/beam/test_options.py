import os
import sys

import pytest

from beam_jobs.options import DASK_RUNNER, pipeline_options
from dvc_tf.errors import DvcError

ADDRESS = "--dask_client_address=tcp://127.0.0.1:1"


@pytest.mark.parametrize("flags", [[], ["--runner", "DirectRunner", "--direct_num_workers=2"]])
def test_the_default_runner_downloads_nothing(flags):
    assert pipeline_options(flags).get_all_options()["runner"] == "FnApiRunner"


@pytest.mark.parametrize("name", ["DaskRunner", "dask", DASK_RUNNER])
def test_dask_has_a_short_name(name):
    assert pipeline_options([f"--runner={name}", ADDRESS]).get_all_options()["runner"] == DASK_RUNNER


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--runner=DaskRunner"], "needs a scheduler"),
        (["--runner=PortableRunner"], "needs its job server"),
        (
            ["--runner=DaskRunner", ADDRESS, "--dask_partitions=3"],
            "unrecognized arguments: --dask_partitions",
        ),
        (["--runner=DaskRunner", ADDRESS, "--dask_npartitions=x"], "invalid int"),
        (["--runner=DaskRunner", ADDRESS, "--setup_file=setup.py"], "ships no code"),
        ([ADDRESS], "unrecognized arguments: --dask_client_address"),
    ],
)
def test_mistakes_are_named(flags, words):
    with pytest.raises(DvcError, match=words):
        pipeline_options(flags)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "beam_jobs.on_dask", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(DvcError, match=r"pip install '\.\[dask\]'"):
        pipeline_options(["--runner=DaskRunner", ADDRESS])


def test_a_clusters_own_flags_pass_and_the_setup_file_gets_its_full_path():
    options = pipeline_options(["--runner=FlinkRunner", "--max_bundle_size=2", "--setup_file=setup.py"])
    values = options.get_all_options(retain_unknown_options=True)
    assert (values["max_bundle_size"], values["setup_file"]) == ("2", os.path.abspath("setup.py"))
