"""The few shapes that hold a stage's batches with the least padding."""

import itertools
from collections.abc import Sequence

import numpy as np

SIZES = ("rows", "events", "words", "slots", "proposals")
Work = Sequence[Sequence[str]]
"""What a step's time grows with: products of SIZES."""

ENOUGH = 0.15
"""The search ends once no part of the work is padded by more than this share."""
MOST_OPTIONS, ROUNDS = 3000, 40
_RARE = (0.99, 0.995, 0.999)


def volumes(sizes: np.ndarray, work: Work) -> np.ndarray:
    """[n, len(work)] from [n, len(SIZES)]."""
    return np.stack([sizes[:, [SIZES.index(name) for name in names]].prod(1) for names in work], 1)


def _options(needs: np.ndarray, largest: np.ndarray, work: Work) -> np.ndarray:
    """A grid over the quantiles of the sizes that count. Its last shape is `largest`."""
    counted = [i for i, name in enumerate(SIZES) if any(name in names for names in work)]
    varying = [i for i in counted if needs[:, i].min() < largest[i]]
    levels = [[size] for size in largest]
    for i in varying:
        shares = [*np.linspace(0, 1, min(round(MOST_OPTIONS ** (1 / len(varying))), 100)), *_RARE]
        levels[i] = np.unique([*np.quantile(needs[:, i], shares, method="higher"), largest[i]]).tolist()
    return np.array([*itertools.product(*levels)])


class _Search:
    """A choice is a list of options' numbers. Each batch takes the cheapest of them that holds it."""

    def __init__(self, needs: np.ndarray, options: np.ndarray, work: Work) -> None:
        self.growth = volumes(options, work) / volumes(needs, work).mean(0)
        # Batches that fit the same options are one kind.
        levels = map(np.unique, options.T)
        rounded = [own[np.searchsorted(own, sizes)] for own, sizes in zip(levels, needs.T, strict=True)]
        kinds, counts = np.unique(np.stack(rounded, 1), axis=0, return_counts=True)
        self.shares = (counts / len(needs)).astype(np.float32)
        self.fits: np.ndarray = np.all(options[:, None] >= kinds, axis=2)
        self.weigh(np.ones(len(work)))

    def weigh(self, weights: np.ndarray) -> None:
        """Set how much each part of the work counts."""
        self.cost = (self.growth @ weights).astype(np.float32)
        self.costs = np.where(self.fits, self.cost[:, None], np.inf)

    def best_beside(self, others: list[int]) -> int:
        return int((np.minimum(self.costs, self.costs[others].min(0)) @ self.shares).argmin())

    def settle(self, chosen: list[int]) -> list[int]:
        """Move each but the first, which is the largest, to its best place beside the others."""
        chosen = list(chosen)
        for place in range(1, len(chosen)):
            chosen[place] = self.best_beside(chosen[:place] + chosen[place + 1 :])
        return chosen

    def in_order(self, chosen: list[int]) -> list[int]:
        return sorted(set(chosen), key=lambda option: (self.cost[option], option))

    def padding(self, chosen: list[int]) -> np.ndarray:
        """The share that the choice adds to each part of the work."""
        chosen = self.in_order(chosen)
        return self.shares @ self.growth[chosen][self.fits[chosen].argmax(0)] - 1


def choose_shapes(needs: np.ndarray, largest: np.ndarray, work: Work, most: int) -> np.ndarray:
    """At most `most` shapes for batches of the sizes `needs`. A batch takes the first that holds it.

    Shapes are added one by one. Then each round gives more weight to the part of the work that is padded
    most, and moves a few shapes at random, since they get stuck where no single move helps.
    """
    options = _options(needs, largest, work)
    search, chosen = _Search(needs, options, work), [len(options) - 1]
    for _ in range(most - 1):
        if search.padding(chosen).max() > ENOUGH:
            chosen = search.settle([*chosen, search.best_beside(chosen)])

    best, padding = search.in_order(chosen), search.padding(chosen)
    least, weights, random = padding.max(), np.ones(len(work)), np.random.default_rng(0)
    for _ in range(ROUNDS):
        if least <= ENOUGH or most == 1:
            break
        weights *= np.exp(np.minimum(padding, 1) - min(padding.max(), 1))
        search.weigh(weights / weights.max())
        moved = list(chosen)
        for place in random.integers(1, len(moved), 3):
            moved[place] = int(random.integers(len(options)))
        moved = search.settle(search.settle(moved))
        chosen = min(chosen, moved, key=lambda choice: search.padding(choice) @ weights)
        padding = search.padding(chosen)
        if padding.max() < least:
            best, least = search.in_order(chosen), padding.max()
    return options[best]
