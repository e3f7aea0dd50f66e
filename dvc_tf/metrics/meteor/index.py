"""METEOR's paraphrase table and WordNet synsets as memory-mapped arrays, built once for each user."""

import array
import functools
import gzip
import itertools
import logging
import zipfile
import zlib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import filelock
import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.metrics.cache import cache_folder
from dvc_tf.metrics.installed import METEOR_JAR, PARAPHRASES, REINSTALL, installed_file

logger = logging.getLogger("dvc_tf.metrics")
FORMAT_VERSION = 1


class Index(NamedTuple):
    """Phrases are the nodes of a trie. Node i < len(words) is the one-word phrase `words[i]`."""

    words: np.ndarray  # The sorted words of the paraphrase table.
    last_word: np.ndarray  # For each node. It rises among the children of one parent.
    child_offsets: np.ndarray  # Node i has the children child_offsets[i] .. child_offsets[i + 1] - 1.
    targets: np.ndarray  # The paraphrases of each node, in the table's order.
    target_offsets: np.ndarray
    lemmas: np.ndarray  # The sorted words of WordNet.
    synsets: np.ndarray
    synset_offsets: np.ndarray


def jar_lines(name: str) -> list[str]:
    """The lines of a data file inside METEOR's jar."""
    path = installed_file(METEOR_JAR)
    try:
        with zipfile.ZipFile(path) as jar:
            return jar.read(name).decode().splitlines()
    except (OSError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise DvcError(f"{path}: damaged ({error}); {REINSTALL}") from error


def _offsets(owners: np.ndarray, size: int) -> np.ndarray:
    return np.concatenate([[0], np.bincount(owners, minlength=size).cumsum()]).astype(np.int32)


def _read_table(path: Path) -> tuple[list[bytes], np.ndarray]:
    """The distinct phrases, and the (source, target) numbers of each three-line record."""
    numbers: dict[bytes, int] = defaultdict(itertools.count().__next__)
    records = array.array("i")
    try:
        with gzip.open(path) as stream:
            rest = b""
            while block := stream.read(1 << 22):
                lines = (rest + block).split(b"\n")
                whole = (len(lines) - 1) // 3 * 3
                rest = b"\n".join(lines[whole:])
                del lines[whole:], lines[::3]
                records.extend(map(numbers.__getitem__, lines))
    except (OSError, EOFError, zlib.error) as error:
        raise DvcError(f"{path}: damaged ({error}); {REINSTALL}") from error
    return list(numbers), np.asarray(records).reshape(-1, 2)


def _paraphrase_arrays(path: Path) -> tuple[np.ndarray, ...]:
    phrases, records = _read_table(path)
    numbers: dict[bytes, int] = defaultdict(itertools.count().__next__)
    flat = np.fromiter(
        map(numbers.__getitem__, itertools.chain.from_iterable(map(bytes.split, phrases))), "i"
    )
    lengths = np.fromiter(map(len, map(bytes.split, phrases)), "i")
    del phrases
    words, ranks = np.unique(np.array(list(numbers)), return_inverse=True)
    flat, starts, size = ranks[flat], lengths.cumsum() - lengths, len(words)

    nodes, parents, last_words, count = flat[starts], [], [np.arange(size)], size
    for depth in range(1, lengths.max()):
        longer = np.flatnonzero(lengths > depth)
        edges, places = np.unique(nodes[longer] * size + flat[starts[longer] + depth], return_inverse=True)
        nodes[longer] = count + places
        count += len(edges)
        parents.append(edges // size)
        last_words.append(edges % size)
    sources, targets = nodes.astype(np.int32)[records].T
    return (
        words,
        np.concatenate(last_words).astype(np.int32),
        _offsets(np.concatenate(parents), count) + size,
        targets[np.argsort(sources, kind="stable")],
        _offsets(sources, count),
    )


def _synset_arrays() -> tuple[np.ndarray, ...]:
    lines = jar_lines("synonym/english.synsets")
    entries = sorted(zip(map(str.encode, lines[::2]), map(str.split, lines[1::2]), strict=True))
    return (
        np.array([lemma for lemma, _ in entries]),
        np.array([int(synset) for _, synsets in entries for synset in synsets], np.int32),
        np.cumsum([0, *(len(synsets) for _, synsets in entries)], dtype=np.int32),
    )


def _open(folder: Path) -> Index | None:
    try:
        return Index(*(np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in Index._fields))
    except (OSError, ValueError, EOFError):
        return None


def open_index(cache: Path, table: Path) -> Index:
    """Open the index of `table`. If it is missing or cut short, one process builds it and others wait."""
    folder = cache / f"meteor-{FORMAT_VERSION}-{table.stat().st_size}"
    if index := _open(folder):
        return index
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / storage.LOCK_NAME):
            if index := _open(folder):
                return index
            logger.info("Building METEOR's index in %s. This is done once.", folder)
            storage.remove_temporaries(folder)
            index = Index(*_paraphrase_arrays(table), *_synset_arrays())
            for name, values in index._asdict().items():
                with storage.open_write(folder / f"{name}.npy") as stream:
                    np.save(stream, values)
    except OSError as error:
        raise storage.write_error(folder, error) from error
    if index := _open(folder):
        return index
    raise DvcError(f"{folder}: cannot map METEOR's index into memory; set XDG_CACHE_HOME to a local folder")


@functools.cache
def load_index() -> Index:
    return open_index(cache_folder(), installed_file(PARAPHRASES))
