"""A randomly initialised DETR of a few thousand weights, in the publisher's layout."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH, GUESSES, KINDS = 8, 3, ["person", "dog"]
BACKBONE = "model.backbone.conv_encoder.model."


def weights(winner):
    convolutions = {"conv1": ("bn1", (4, 3, 7, 7))}
    for block in (f"layer{stage}.0." for stage in range(1, 5)):
        convolutions |= {f"{block}conv{i}": (f"{block}bn{i}", (4, 4, 3, 3)) for i in (1, 2)}
        convolutions[f"{block}downsample.0"] = f"{block}downsample.1", (4, 4, 1, 1)
    layers = {"model.input_projection": (WIDTH, 4, 1, 1), "model.decoder.layernorm": (WIDTH,)}
    for layer, kinds in (("encoder", ["self_attn"]), ("decoder", ["self_attn", "encoder_attn"])):
        own = {f"{kind}.{x}_proj": (WIDTH, WIDTH) for kind in kinds for x in ("q", "k", "v", "out")}
        own |= {f"{kind}_layer_norm": (WIDTH,) for kind in [*kinds, "final"]}
        own |= {"fc1": (WIDTH, WIDTH), "fc2": (WIDTH, WIDTH)}
        layers |= {f"model.{layer}.layers.0.{name}": shape for name, shape in own.items()}
    layers |= {"bbox_predictor.layers.0": (WIDTH, WIDTH), "bbox_predictor.layers.1": (4, WIDTH)}
    layers["class_labels_classifier"] = len(KINDS) + 1, WIDTH

    shapes = {"model.query_position_embeddings.weight": (GUESSES, WIDTH)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    for name, (norm, shape) in convolutions.items():
        shapes[f"{BACKBONE}{name}.weight"] = shape
        shapes |= {
            f"{BACKBONE}{norm}.{part}": (4,) for part in ("weight", "bias", "running_mean", "running_var")
        }
    random = np.random.RandomState(0)
    tensors = {name: 0.2 * random.randn(*shape) + name.endswith("_var") for name, shape in shapes.items()}
    tensors["class_labels_classifier.bias"][[*KINDS, None].index(winner)] += 10
    return {name: value.astype(np.float32) for name, value in tensors.items()}


def write(folder, winner=None):
    """Every guess is of the kind `winner`."""
    folder.mkdir(parents=True)
    save_file(weights(winner), folder / "model.safetensors")
    config = {"d_model": WIDTH, "encoder_attention_heads": 2, "id2label": dict(enumerate(KINDS))}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(
        json.dumps({"image_mean": [0.5] * 3, "image_std": [0.2] * 3})
    )
    return folder
