import json

import huggingface_hub
import ml_dtypes
import numpy as np
import pytest

from dvc_tf.errors import DvcError
from dvc_tf.pretrained.checkpoint import DEFAULT_MODEL, find_checkpoint, load_captioner
from dvc_tf.pretrained.smolvlm import SmolVlm
from tests.pretrained import tiny

# transformers 5.27.1 on tiny.frame(1): five log-probabilities after the prompt, after "a", after "red".
REFERENCE = [
    [-3.95181, -5.54723, -3.54258, -2.84584, -4.69967],
    [-3.61169, -4.58443, -4.41905, -2.72506, -4.63389],
    [-4.7114, -5.97301, -2.46542, -2.866, -6.03304],
]


def answers(folder):
    """The frame of interest has neighbours in its batch, and changes places."""
    model = SmolVlm(*find_checkpoint(str(folder)))
    first, cache = model.start([model.see(tiny.frame(seed)) for seed in (0, 1)], [0, 0, 1])
    second, cache = model.step([3, 5, tiny.WORDS.index("a")], cache)
    third, _ = model.step([tiny.WORDS.index("red"), 2], model.keep(cache, [2, 0]))
    return np.stack([first[2], second[2], third[0]])[:, :5]


def test_the_port_matches_transformers(tiny_folder):
    np.testing.assert_allclose(answers(tiny_folder), REFERENCE, atol=1e-4)


def test_sharded_bfloat16_weights(tmp_path):
    np.testing.assert_allclose(answers(tiny.write(tmp_path, 3, ml_dtypes.bfloat16)), REFERENCE, atol=0.1)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("config.json", '{"model_type": "llava"}', "kind llava"),
        ("config.json", json.dumps(tiny.CONFIG | {"quantization_config": {}}), "unquantized"),
        ("config.json", '{"model_type": "smolvlm"}', "do not make a SmolVLM"),
        ("tokenizer.json", "{}", "not a tokenizer"),
        ("model.safetensors", "cut short", "download it again"),
        ("model.safetensors", None, "lacks model.safetensors"),
    ],
)
def test_a_bad_folder_is_named(tmp_path, file, content, cause):
    path = tiny.write(tmp_path) / file
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(DvcError, match=cause) as error:
        SmolVlm(*find_checkpoint(str(tmp_path)))
    assert str(tmp_path) in str(error.value)


def test_without_a_network_the_error_says_all_that_must_be_downloaded(monkeypatch):
    def unreachable(*_, **__):
        raise OSError("no network")

    monkeypatch.delenv("DVC_TF_MODELS", raising=False)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    for function in ("get_hf_file_metadata", "hf_hub_download"):
        monkeypatch.setattr(huggingface_hub, function, unreachable)
    with pytest.raises(DvcError) as error:
        load_captioner()
    captioner, encoder = (line for line in str(error.value).splitlines() if "hf download" in line)
    assert DEFAULT_MODEL in captioner and "safetensors" in captioner and "json" in captioner
    assert "timm/resnet18.a1_in1k" in encoder and "safetensors" in encoder
