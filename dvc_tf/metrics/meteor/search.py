"""METEOR's beam search for an alignment. It is no optimum, so ties and quirks follow the jar's."""

import numpy as np

from dvc_tf.metrics.cache import compiled

BEAM = 40
# A path's rank is one integer, lowest first: minus its gain, then its chunks, then its distance.
CHUNK, GAIN = 1 << 35, 1 << 47
LARGEST_PAIR = 16_000_000  # Hypothesis words times reference words. Below it, chunks fit their 12 bits.
REF, REF_LENGTH, HYP, HYP_LENGTH, STAGE = range(5)  # A row of `find_candidates`.
RANK, REF_END, HYP_END, HISTORY, USED = range(5)  # A path. HYP_END is -1 unless a chunk is open.


@compiled
def align(
    found: np.ndarray,
    offsets: np.ndarray,
    pairs: np.ndarray,
    word_offsets: np.ndarray,
    is_function: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Choose among the candidates of each pair, and add the jar's 23 counts to its row of `counts`."""
    longest = most = 0
    for pair in range(len(pairs)):
        most = max(most, offsets[pair + 1] - offsets[pair])
        for side in range(2):
            longest = max(longest, word_offsets[pairs[pair, side] + 1] - word_offsets[pairs[pair, side]])
    paths = np.empty((2 * BEAM, USED + longest // 64 + 2), np.int64)  # Two beams, used in turn.
    history = np.empty((BEAM * longest + 1, 2), np.int64)  # A match, and the entry before it.
    hyp_touches, ref_touches = np.empty(longest + 1, np.int64), np.empty(longest + 1, np.int64)
    first_at, next_at = np.empty(longest + 1, np.int64), np.empty(most + 1, np.int64)
    ranks, moves = np.empty(BEAM + 1, np.int64), np.empty(BEAM + 1, np.int64)

    def offer(size: int, rank: int, parent: int, match: int) -> int:
        """Keep the best BEAM children in order. Of equals, the earlier stays ahead."""
        place = size
        while place and ranks[place - 1] > rank:
            ranks[place], moves[place] = ranks[place - 1], moves[place - 1]
            place -= 1
        ranks[place], moves[place] = rank, match << 8 | parent
        return min(size + 1, BEAM)

    for pair in range(len(pairs)):
        h0, r0 = word_offsets[pairs[pair, 0]], word_offsets[pairs[pair, 1]]
        n, m = word_offsets[pairs[pair, 0] + 1] - h0, word_offsets[pairs[pair, 1] + 1] - r0
        base, width = offsets[pair], USED + n // 64 + 1
        counts[pair, 0], counts[pair, 1] = n, m
        for h in range(n):
            counts[pair, 2] += is_function[h0 + h]
            hyp_touches[h] = 0
        for r in range(m):
            counts[pair, 3] += is_function[r0 + r]
            ref_touches[r], first_at[r] = 0, -1
        for c in range(offsets[pair + 1] - 1, base - 1, -1):
            next_at[c - base], first_at[found[c, REF]] = first_at[found[c, REF]], c
            for i in range(found[c, REF_LENGTH]):
                ref_touches[found[c, REF] + i] += 1
            for i in range(found[c, HYP_LENGTH]):
                hyp_touches[found[c, HYP] + i] += 1

        for i in range(width):
            paths[0, i] = 0
        paths[0, HYP_END] = paths[0, HISTORY] = -1
        beam, size, entries = 0, 1, 0
        for r in range(m):
            if r and ref_touches[r] == 0 and ref_touches[r - 1] == 0:
                continue  # Every chunk is closed already, so nothing would change.
            c, forced = first_at[r], False
            if c >= 0:
                touches = 0
                for i in range(found[c, REF_LENGTH]):
                    touches += ref_touches[r + i] - 1
                for i in range(found[c, HYP_LENGTH]):
                    touches += hyp_touches[found[c, HYP] + i] - 1
                forced = touches == 0

            children = 0
            for parent in range(beam, beam + size):
                rank, open_at = paths[parent, RANK], paths[parent, HYP_END]
                if paths[parent, REF_END] > r:
                    children = offer(children, rank, parent, -1)
                    continue
                c = first_at[r]
                while c >= 0:
                    h, length, taken = found[c, HYP], found[c, HYP_LENGTH], 0
                    for i in range(h, h + length):
                        taken |= paths[parent, USED + (i >> 6)] >> (i & 63) & 1
                    if not taken:
                        gain = 2 if found[c, STAGE] == 0 else (length >> 1) + (found[c, REF_LENGTH] >> 1)
                        child = rank - gain * GAIN + (CHUNK if open_at >= 0 and open_at != h else 0)
                        children = offer(children, child + (abs(r - h) if forced else 0), parent, c)
                        rank += abs(r - h)  # The jar charges the parent, and so the later siblings.
                    c = next_at[c - base]
                if not forced:
                    children = offer(children, rank + (CHUNK if open_at >= 0 else 0), parent, -1)

            beam, size = BEAM - beam, children
            for k in range(size):
                path, parent, c = beam + k, moves[k] & 255, moves[k] >> 8
                for i in range(USED, width):
                    paths[path, i] = paths[parent, i]
                paths[path, RANK] = ranks[k]
                if c >= 0:
                    h, end = found[c, HYP], found[c, HYP] + found[c, HYP_LENGTH]
                    for i in range(h, end):
                        paths[path, USED + (i >> 6)] |= 1 << (i & 63)
                    history[entries, 0], history[entries, 1] = c, paths[parent, HISTORY]
                    paths[path, REF_END], paths[path, HYP_END] = r + found[c, REF_LENGTH], end
                    paths[path, HISTORY] = entries
                    entries += 1
                else:
                    paths[path, REF_END] = paths[parent, REF_END]
                    paths[path, HISTORY] = paths[parent, HISTORY]
                    paths[path, HYP_END] = paths[parent, HYP_END] if paths[parent, REF_END] > r else -1

        entry, best = -1, GAIN
        for path in range(beam, beam + size):
            rank = paths[path, RANK] + (CHUNK if paths[path, HYP_END] >= 0 else 0)
            if rank < best:
                entry, best = paths[path, HISTORY], rank
        counts[pair, 20] = best % GAIN // CHUNK
        while entry >= 0:
            c, entry = history[entry, 0], history[entry, 1]
            column = 4 + 4 * found[c, STAGE]
            for i in range(found[c, HYP_LENGTH]):
                counts[pair, column + 2 * is_function[h0 + found[c, HYP] + i]] += 1
            for i in range(found[c, REF_LENGTH]):
                counts[pair, column + 1 + 2 * is_function[r0 + found[c, REF] + i]] += 1
            counts[pair, 21] += found[c, HYP_LENGTH]
            counts[pair, 22] += found[c, REF_LENGTH]
