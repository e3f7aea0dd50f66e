"""The peer of `benchmarks.pretrained` and `benchmarks.encoders`: transformers on PyTorch, on one thread.

It runs in a Python that has torch, torchvision, transformers and num2words, and no dvc-tf. For each line
of standard input, a JSON job, it prints the job's CPU-seconds and result. So the two sides can take turns.
"""

import functools
import json
import sys
import time
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image


@functools.cache
def _load(name: str, dtype: str) -> tuple[Any, Any]:
    kind = transformers.XCLIPModel if "xclip" in name else transformers.AutoModelForImageTextToText
    model = kind.from_pretrained(name, dtype=getattr(torch, dtype))
    return transformers.AutoProcessor.from_pretrained(name), model


def describe(processor: Any, model: Any, frames: np.ndarray, prompt: str, side: int) -> str:
    """One greedy sentence, to its first full stop."""
    processor.image_seq_len = (side // 64) ** 2
    size = {"longest_edge": side}
    inputs = processor(
        text=prompt,
        images=[Image.fromarray(frame).resize((side, side)) for frame in frames],
        **{"do_image_splitting": False, "size": size, "max_image_size": size, "return_tensors": "pt"},
    )
    ends = processor.tokenizer.convert_tokens_to_ids([".", "<end_of_utterance>"])
    tokens = model.generate(**inputs, max_new_tokens=20, do_sample=False, use_cache=True, eos_token_id=ends)
    return processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()


def encode(processor: Any, model: Any, frames: np.ndarray) -> list[list[float]]:
    """X-CLIP's projected class tokens of 8 frames."""
    images = [Image.fromarray(frame).resize((224, 224), Image.Resampling.BILINEAR) for frame in frames]
    mean, std = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
    pixels = (np.array(images, np.float32) / 255 - mean) / std
    output = model.vision_model(torch.from_numpy(pixels).permute(0, 3, 1, 2).to(model.dtype))
    return model.visual_projection(output.pooler_output).float().tolist()


def main() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for job in map(json.loads, sys.stdin):
        loaded, frames = _load(job.pop("model"), job.pop("dtype")), np.load(job.pop("frames"))
        began = time.process_time()
        result = describe(*loaded, frames, **job) if job else encode(*loaded, frames)
        print(json.dumps([time.process_time() - began, result]), flush=True)


if __name__ == "__main__":
    main()
