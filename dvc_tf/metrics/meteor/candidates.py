"""Every way in which words of a hypothesis could match words of a reference."""

from typing import NamedTuple

import numpy as np

from dvc_tf.metrics.cache import compiled

KEY, STEM, IS_FUNCTION, NODE, NUM_SYNSETS, SYNSETS = range(6)  # The layout of a packed word.
LONGEST_PHRASE = 7
FILTER = (1 << 14) - 1  # Low bits of a synset or node, for a quick test that is right when it says no.


class Sentences(NamedTuple):
    packed: np.ndarray  # `pack_sentence` of every sentence.
    places: np.ndarray  # Where each word begins in `packed`.
    word_offsets: np.ndarray
    phrases: np.ndarray  # [phrases, 3]: start, length and node, in that order of sorting.
    phrase_offsets: np.ndarray


@compiled
def find_phrases(
    packed: np.ndarray, ends: np.ndarray, last_word: np.ndarray, child_offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The other fields of `Sentences`, given where each sentence ends in `packed`."""
    places, word_offsets = np.empty(len(packed) // SYNSETS, np.int64), np.empty(len(ends) + 1, np.int64)
    word_offsets[0] = words = place = 0
    for sentence in range(len(ends)):
        while place < ends[sentence]:
            places[words] = place
            words += 1
            place += SYNSETS + packed[place + NUM_SYNSETS]
        word_offsets[sentence + 1] = words
    phrases = np.empty((words * LONGEST_PHRASE, 3), np.int32)
    offsets = np.empty(len(word_offsets), np.int64)
    offsets[0] = count = 0
    for sentence in range(len(word_offsets) - 1):
        first, end = word_offsets[sentence], word_offsets[sentence + 1]
        for start in range(first, end):
            node, length = np.int64(packed[places[start] + NODE]), 1
            while node >= 0:
                phrases[count, 0], phrases[count, 1], phrases[count, 2] = start - first, length, node
                count += 1
                if start + length == end or length == LONGEST_PHRASE:
                    break
                wanted = packed[places[start + length] + NODE]
                low, size = np.int64(child_offsets[node]), child_offsets[node + 1] - child_offsets[node]
                while size > 1:
                    half = size >> 1
                    low += half if last_word[low + half] <= wanted else 0
                    size -= half
                node = low if size and last_word[low] == wanted else np.int64(-1)
                length += 1
        offsets[sentence + 1] = count
    return places[:words], word_offsets, phrases, offsets


@compiled
def find_candidates(
    sentences: Sentences,
    pairs: np.ndarray,
    targets: np.ndarray,
    target_offsets: np.ndarray,
    found: np.ndarray,
    offsets: np.ndarray,
) -> int:
    """Fill `found` and `offsets` for as many of the (hypothesis, reference) `pairs` as fit; say how many.

    A row of `found` is: reference start, reference length, hypothesis start, hypothesis length, stage.
    The stages are exact, stem, synonym and paraphrase. Rows with one reference start are in the jar's order.
    """
    packed, places, word_offsets, phrases, phrase_offsets = sentences
    seen = np.empty(FILTER + 1, np.uint8)
    seen[:] = 0
    offsets[0] = count = 0

    def add(row: int, ref: int, ref_length: int, hyp: int, hyp_length: int, stage: int) -> int:
        if row < len(found):
            found[row, 0], found[row, 1], found[row, 2], found[row, 3] = ref, ref_length, hyp, hyp_length
            found[row, 4] = stage
        return row + 1

    def share_synset(a: int, b: int) -> bool:
        i, j = a + SYNSETS, b + SYNSETS
        i_end, j_end = i + packed[a + NUM_SYNSETS], j + packed[b + NUM_SYNSETS]
        while i < i_end and j < j_end and packed[i] != packed[j]:
            behind = packed[i] < packed[j]
            i += behind
            j += 1 - behind
        return i < i_end and j < j_end

    for pair in range(len(pairs)):
        hyp, ref = pairs[pair, 0], pairs[pair, 1]
        h0, r0 = word_offsets[hyp], word_offsets[ref]
        n, m = word_offsets[hyp + 1] - h0, word_offsets[ref + 1] - r0
        in_place = 0
        for r in range(m):
            key = packed[places[r0 + r] + KEY]
            for h in range(n):
                if packed[places[h0 + h] + KEY] == key:
                    count = add(count, r, 1, h, 1, 0)
                    in_place += h == r
        if in_place != n or n != m:
            for r in range(m):
                b = places[r0 + r]
                for h in range(n):
                    a = places[h0 + h]
                    if packed[a + STEM] == packed[b + STEM] and packed[a + KEY] != packed[b + KEY]:
                        count = add(count, r, 1, h, 1, 1)

            # A synset's mark has one bit for each hypothesis position, modulo 8.
            for h in range(n):
                a = places[h0 + h]
                for i in range(a + SYNSETS, a + SYNSETS + packed[a + NUM_SYNSETS]):
                    seen[packed[i] & FILTER] |= 1 << (h & 7)
            for r in range(m):
                b, marks = places[r0 + r], 0
                for i in range(b + SYNSETS, b + SYNSETS + packed[b + NUM_SYNSETS]):
                    marks |= seen[packed[i] & FILTER]
                for h in range(n if marks else 0):
                    a = places[h0 + h]
                    if marks >> (h & 7) & 1 and packed[a + KEY] != packed[b + KEY] and share_synset(a, b):
                        count = add(count, r, 1, h, 1, 2)
            for h in range(n):
                a = places[h0 + h]
                for i in range(a + SYNSETS, a + SYNSETS + packed[a + NUM_SYNSETS]):
                    seen[packed[i] & FILTER] = 0

            for side in range(2):
                source, other = pairs[pair, 1 - side], pairs[pair, side]
                first, end = phrase_offsets[other], phrase_offsets[other + 1]
                for t in range(first, end):
                    seen[phrases[t, 2] & FILTER] = 1
                for s in range(phrase_offsets[source], phrase_offsets[source + 1]):
                    node = phrases[s, 2]
                    for i in range(np.uint64(target_offsets[node]), np.uint64(target_offsets[node + 1])):
                        if seen[targets[i] & FILTER]:
                            for t in range(first, end):
                                if phrases[t, 2] == targets[i]:
                                    r, h = (t, s) if side else (s, t)
                                    count = add(
                                        count, phrases[r, 0], phrases[r, 1], phrases[h, 0], phrases[h, 1], 3
                                    )
                for t in range(first, end):
                    seen[phrases[t, 2] & FILTER] = 0
        if count > len(found):
            return pair
        offsets[pair + 1] = count
    return len(pairs)
