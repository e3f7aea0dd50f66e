"""Golden scores of generated files, for where the real data and Java are missing.

golden_twin.json is `scores(folder, "pycocoevalcap")` at a commit that passed test_golden.py.
"""

import json
import random
from pathlib import Path

import pytest

from dvc_tf.workflows.evaluate import evaluate

PARTS = (
    ["A man", "The men", "Two kids", "A person", "The children", "She doesn't, but he"],
    ["runs", "is running", "walks", "is seen walking", "ran (fast)"],
    ["in front of", "on top of", "behind", "near"],
    ["a big car.", "the large automobile.", "several 10-foot trees!", "a café."],
)


def scores(folder, scorers):
    draw = random.Random(0).random
    paths = [folder / f"{name}.json" for name in ("predicted", "first", "second")]
    for path, videos, most in zip(paths, ("abcdex", "abcdef", "abcd"), (12, 5, 4), strict=True):
        results = {}
        for video in videos:
            starts = [int(8 * draw()) * 2.5 for _ in range(2 + int(most * draw()))]
            results[video] = [
                {
                    "timestamp": [start, start + int(6 * draw()) * 2.5],
                    "sentence": " ".join(part[int(len(part) * draw())] for part in PARTS),
                }
                for start in starts
            ]
        path.write_text(json.dumps({"results": results}))
    old = evaluate(paths[0], paths[1:], paragraphs=paths[1:], scorers=scorers)
    return {
        "2018": old["scores"],
        "2021": evaluate(paths[0], paths[1:], protocol="2021", scorers=scorers)["scores"],
        "paragraph": old["paragraph"]["scores"],
        "proposals": evaluate(paths[0], paths[1:], proposals=True)["scores"],
    }


def test_generated_files_score_as_under_the_original_programs(tmp_path):
    expected = json.loads(Path(__file__).with_name("golden_twin.json").read_text())
    assert scores(tmp_path, "builtin") == {k: pytest.approx(v, abs=1e-9) for k, v in expected.items()}
