"""Records of random features and words, with the shapes of ActivityNet's."""

from collections.abc import Iterator

import numpy as np

from benchmarks.das_step import VOCABULARY, sentences
from dvc_tf.records import folder as folders
from dvc_tf.records import manifest, writer
from dvc_tf.records.schema import VideoRecord
from dvc_tf.records.vocabulary import Vocabulary

DURATION, EVENTS = 120.0, 4


def write(folder: str, videos: int, rows: int, width: int) -> None:
    """A train split alone, of 2-minute videos with 4 events each."""
    random = np.random.default_rng(0)
    vocabulary = Vocabulary.build([f"w{i}" for i in range(VOCABULARY - 4)] * 5)
    features = random.standard_normal((2 * rows, width), np.float32)

    def records() -> Iterator[VideoRecord]:
        for number in range(videos):
            tokens = tuple(row[row > 0] for row in sentences(random, EVENTS))
            spans = np.sort(random.uniform(0, DURATION, (EVENTS, 2)), 1).astype(np.float32)
            own = features[number % rows :][:rows]
            text = tuple(map(vocabulary.decode, tokens))
            yield VideoRecord(f"v{number}", DURATION, own, spans, text, tokens, spans[:0], spans[:0, 0])

    with folders.writing(folder, manifest.KIND) as path:
        split = writer.WrittenSplit([writer.write_videos(path, "train", 0, records())], [])
        writer.finish(path, {"train": split}, vocabulary, width, None)
