"""The publishers' outputs for test frames. Run it where torch, timm and transformers are installed.

python tests/media/reference.py > tests/media/reference.json    the values that the tests compare with
python tests/media/reference.py frames.npz > outputs.json       all channels, for one's own RGB frames
"""

import json
import sys

import numpy as np

CHANNELS = 24


def frames():
    """A landscape and a portrait pattern, whose crops have odd margins."""
    for height, width in [(270, 482), (333, 200)]:
        y, x = np.mgrid[:height, :width]
        yield (np.stack([x * y // 97, (x // 23 + y // 31) * 64, x * x // 150 + y], -1) % 256).astype(np.uint8)


def outputs(arrays):
    import timm
    import torch
    import transformers
    from PIL import Image

    torch.set_grad_enabled(False)
    images = [Image.fromarray(array) for array in arrays]
    for name in ["resnet18", "resnet50"]:
        model = timm.create_model(f"{name}.a1_in1k", pretrained=True, num_classes=0).eval()
        prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        yield name, model(torch.stack([prepare(image) for image in images]))
    for name, hub_id, kind in [
        ("dinov2", "facebook/dinov2-small", transformers.Dinov2Model),
        ("siglip", "google/siglip-base-patch16-224", transformers.SiglipVisionModel),
    ]:
        prepare = transformers.AutoImageProcessor.from_pretrained(hub_id, backend="pil")
        yield name, kind.from_pretrained(hub_id)(**prepare(images, return_tensors="pt")).pooler_output


if __name__ == "__main__":
    own = len(sys.argv) > 1
    results = outputs(np.load(sys.argv[1]).values() if own else frames())
    kept = slice(None if own else CHANNELS)
    print(json.dumps({name: rows[:, kept].double().numpy().round(7).tolist() for name, rows in results}))
