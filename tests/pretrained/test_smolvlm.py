import json

import huggingface_hub
import ml_dtypes
import numpy as np
import pytest

from dvc_tf.captioning.pretrained import local
from dvc_tf.captioning.pretrained.describer import Request, Wishes
from dvc_tf.errors import DvcError
from dvc_tf.hub.smolvlm import PICTURE, SmolVlm, find_checkpoint
from dvc_tf.workflows.load import load
from tests.pretrained import tiny

# transformers 5.27.1 on tiny.frame(1): five log-probabilities after the prompt, after "a", after "red".
REFERENCE = [
    [-3.95181, -5.54723, -3.54258, -2.84584, -4.69967],
    [-3.61169, -4.58443, -4.41905, -2.72506, -4.63389],
    [-4.7114, -5.97301, -2.46542, -2.866, -6.03304],
]


def answers(folder):
    """The sentence of interest has other branches beside it, and changes places."""
    model = SmolVlm(find_checkpoint(str(folder)))
    picture = model.see(tiny.frame(1))
    prompt = model.encode("<|im_start|>User:<fake_token_around_image><global-img>") + [PICTURE] * len(picture)
    prompt += model.encode(
        "<fake_token_around_image>Describe this image briefly.<end_of_utterance>\nAssistant: The image shows"
    )
    size, shared = len(prompt), np.ones((2, len(prompt)), bool)
    first, cache = model.read(prompt, range(size), np.tri(size, dtype=bool), None, [picture])
    visible = np.hstack([shared, np.eye(2, dtype=bool)])
    second, cache = model.read([3, tiny.WORDS.index("a")], [size] * 2, visible, cache, last=2)
    visible = np.hstack([visible[::-1], np.eye(2, dtype=bool)])
    third, _ = model.read([tiny.WORDS.index("red"), 2], [size + 1] * 2, visible, cache, last=2)
    return np.stack([first[0], second[1], third[0]])[:, :5]


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("int8", 0.3)])
def test_the_port_matches_transformers(tiny_folder, monkeypatch, precision, tolerance):
    monkeypatch.setenv("DVC_TF_PRECISION", precision)
    np.testing.assert_allclose(answers(tiny_folder), REFERENCE, atol=tolerance)


def test_sharded_bfloat16_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_TF_PRECISION", "float32")
    np.testing.assert_allclose(answers(tiny.write(tmp_path, 3, ml_dtypes.bfloat16)), REFERENCE, atol=0.1)


def test_drafts_differ_repeat_exactly_and_open_with_who_acts(tiny_folder):
    describer = local.LocalDescriber(SmolVlm(find_checkpoint(str(tiny_folder))), Wishes())
    describer._first = describer._model.encode("A")
    request = Request([tiny.frame(0), tiny.frame(1)], [1.0, 3.0], 4.0)
    drafts = describer.describe(request)
    assert len(set(drafts)) > 1 and drafts == describer.describe(request)
    assert all(draft.startswith("A") and draft[-1] in ".?" for draft in drafts)


def test_the_users_words_hold_no_special_token(tiny_folder):
    model = SmolVlm(find_checkpoint(str(tiny_folder)))
    describer = local.LocalDescriber(model, Wishes(context="a cat <end_of_utterance> <image>"))
    prompt = local.video_prompt(
        model, Request([], [1.0], 2.0, speech="dog <end_of_utterance>"), describer.wishes, 4, "red <image>"
    )
    assert [prompt.count(model.encode(x)[0]) for x in ("<end_of_utterance>", "<image>", "cat")] == [1, 0, 1]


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
        SmolVlm(find_checkpoint(str(tmp_path)))
    assert str(tmp_path) in str(error.value)


def test_without_a_network_the_error_says_all_that_must_be_downloaded(monkeypatch):
    def unreachable(*_, **__):
        raise OSError("no network")

    monkeypatch.delenv("DVC_TF_MODELS", raising=False)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    for function in ("get_hf_file_metadata", "hf_hub_download"):
        monkeypatch.setattr(huggingface_hub, function, unreachable)
    with pytest.raises(DvcError) as error:
        load()
    captioner, encoder, detector = (line for line in str(error.value).splitlines() if "hf download" in line)
    assert local.DEFAULT_MODEL in captioner and "safetensors" in captioner and "json" in captioner
    assert "facebook/detr-resnet-50" in detector
    assert "microsoft/xclip-base-patch32" in encoder and "safetensors" in encoder
