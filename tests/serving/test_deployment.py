"""The deployment files agree with TF Serving's protos, with each other and with the clients."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from google.protobuf import text_format
from tensorflow_serving.config import model_server_config_pb2

from dvc_tf import serving
from dvc_tf.cli.main import _parse
from dvc_tf.serving import captioning, protocol

FOLDER = Path(serving.__file__).parent
DOCKERFILE = (FOLDER / "Dockerfile").read_text()
SERVICES = yaml.safe_load((FOLDER / "compose.yaml").read_text())["services"]
SERVICE = SERVICES["tf-serving"]
ENTRYPOINT = json.loads(DOCKERFILE.split("ENTRYPOINT")[1].replace("\\\n", ""))
FLAGS = dict(flag.split("=") for flag in ENTRYPOINT[4:])


def started_with(batching):
    """The flags that the image's binary gets; `echo` stands in for it."""
    command = [*ENTRYPOINT[:3], "echo", *ENTRYPOINT[4:]]
    said = subprocess.check_output(command, env=os.environ | {"BATCHING": batching}, text=True)
    return dict(flag.split("=") for flag in said.split())


def test_the_model_config_parses_and_names_the_mounted_folder():
    config = text_format.Parse(
        (FOLDER / "models.config").read_text(), model_server_config_pb2.ModelServerConfig()
    )
    (model,) = config.model_config_list.config
    assert (model.name, model.model_platform) == (protocol.DEFAULT_NAME, "tensorflow")
    assert model.base_path == SERVICE["volumes"][0]["target"]


def test_batching_takes_what_the_clients_send():
    """tensorflow-serving-api ships no proto for this file or for monitoring.config."""
    text = (FOLDER / "batching.config").read_text()
    assert int(re.search(r"^max_batch_size { value: (\d+) }", text, re.M)[1]) >= captioning.MAX_CLIPS
    assert re.search("^pad_variable_length_inputs: true", text, re.M)


def test_requests_share_a_padded_batch_only_when_asked():
    assert SERVICE["environment"] == {"BATCHING": "${BATCHING:-0}"} and "--enable_batching" not in FLAGS
    assert all(started_with(off) == FLAGS for off in ("", "0", "false", "No", "OFF"))
    assert all(started_with(on)["--enable_batching"] == "true" for on in ("1", "True", "yes", "on"))
    with pytest.raises(subprocess.CalledProcessError):
        started_with("maybe")


def test_the_caption_service_stands_in_front_of_tf_serving():
    service, root = SERVICES["caption"], Path(__file__).parents[2]
    text = (root / service["build"]["dockerfile"]).read_text()
    args = _parse([*json.loads(text.split("ENTRYPOINT")[1])[1:], *service["command"]])
    assert args.server == f"http://tf-serving:{FLAGS['--rest_api_port']}"
    assert service["ports"] == [f"127.0.0.1:${{CAPTION_PORT:-{args.port}}}:{args.port}"]
    copied = [name for line in re.findall("^COPY (.*)", text, re.M) for name in line.split()[:-1]]
    assert copied and all((root / name).exists() for name in copied)


def test_the_image_holds_the_files_that_its_flags_name():
    *names, target = re.search("^COPY (.*)", DOCKERFILE, re.M)[1].split()
    assert sorted(names) == sorted(path.name for path in FOLDER.glob("*.config"))
    assert {value for flag, value in started_with("1").items() if flag.endswith("_file")} == {
        target + name for name in names
    }


def test_compose_publishes_on_loopback_and_pins_the_same_tag():
    assert all(port.startswith("127.0.0.1:") for port in SERVICE["ports"])
    assert {port.split(":")[-1] for port in SERVICE["ports"]} == {FLAGS["--port"], FLAGS["--rest_api_port"]}
    tag = re.search(r"^ARG TF_SERVING_TAG=([\d.]+)$", DOCKERFILE, re.M)[1]
    assert SERVICE["build"]["args"] == {"TF_SERVING_TAG": f"${{TF_SERVING_TAG:-{tag}}}"}
