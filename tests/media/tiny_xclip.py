"""A randomly initialised X-CLIP of a few thousand weights, in the publisher's layout."""

import json

import numpy as np
from safetensors.numpy import save_file

WORDS = ["?", "a", "cat", "dog", "fox", "runs", "<s>", "</s>"]
TOWER = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2, "num_hidden_layers": 2}
TOWER |= {"layer_norm_eps": 1e-5}
CONFIG = {
    "model_type": "xclip",
    "projection_dim": 16,
    "vision_config": TOWER | {"image_size": 16, "patch_size": 8, "num_frames": 8},
    "text_config": TOWER | {"vocab_size": len(WORDS), "bos_token_id": 6, "eos_token_id": 7},
}


def weights():
    layer = {f"self_attn.{x}_proj": (32, 32) for x in ("q", "k", "v", "out")}
    layer |= {"layer_norm1": (32,), "layer_norm2": (32,), "mlp.fc1": (48, 32), "mlp.fc2": (32, 48)}
    message = {f"message_attn.{x}_proj": (32, 32) for x in ("q", "k", "v", "out")}
    message |= {"message_fc": (32, 32), "message_ln": (32,)}
    biased = dict.fromkeys(["vision_model.pre_layernorm", "vision_model.post_layernorm"], (32,))
    biased["text_model.final_layer_norm"] = (32,)
    for i in range(2):
        biased |= {f"text_model.encoder.layers.{i}.{name}": shape for name, shape in layer.items()}
        biased |= {
            f"vision_model.encoder.layers.{i}.{name}": shape for name, shape in (layer | message).items()
        }
    shapes = {f"{name}.weight": shape for name, shape in biased.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in biased.items()}
    shapes |= {
        "vision_model.embeddings.class_embedding": (32,),
        "vision_model.embeddings.patch_embedding.weight": (32, 3, 8, 8),
        "vision_model.embeddings.position_embedding.weight": (5, 32),
        "text_model.embeddings.token_embedding.weight": (len(WORDS), 32),
        "text_model.embeddings.position_embedding.weight": (77, 32),
        "visual_projection.weight": (16, 32),
        "text_projection.weight": (16, 32),
    }
    random = np.random.RandomState(0)  # Its stream is frozen, and the expected values depend on it.
    return {
        name: (0.2 * random.randn(*shape) + (len(shape) == 1 and name.endswith("weight"))).astype(np.float32)
        for name, shape in sorted(shapes.items())
    }


def frame(seed):
    return np.random.RandomState(seed).randint(0, 256, (16, 16, 3), np.uint8)


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    save_file(weights(), folder / "model.safetensors", {"format": "pt"})
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "cls": ["<s>", 6], "sep": ["</s>", 7]},
        "model": {"type": "WordLevel", "vocab": {word: i for i, word in enumerate(WORDS)}, "unk_token": "?"},
    }
    preprocessor = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3, "resample": 2}
    for name, content in {
        "config": CONFIG,
        "tokenizer": tokenizer,
        "preprocessor_config": preprocessor,
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder
