"""The peer of `das_step`: DaS(HA)'s equations in eager PyTorch, on the same batches. Needs torch and NumPy.

It is plain, but not naive: attention keys are projected once, and the sequences are split once. It has no
dropout, which spares it a little work. `torch.compile` gets the encoder's step, which is most of the time:
the whole loop would be unrolled, and compiled again for each length.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.das_step import FEATURES, VOCABULARY, WORDS, batches

END, MARKERS, UNITS = 2, 4, 512
Memory = tuple[Tensor, Tensor]
State = tuple[Tensor, ...]


class Attention(nn.Module):
    """Equation 5. It reads a `memory` of the values."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_values, self.of_state = nn.Linear(width, UNITS), nn.Linear(UNITS, UNITS, bias=False)
        self.vector = nn.Parameter(torch.randn(UNITS) / UNITS**0.5)

    def memory(self, values: Tensor) -> Memory:
        return self.of_values(values), values

    def forward(self, memory: Memory, hidden: Tensor, padding: Tensor | None = None) -> Tensor:
        keys, values = memory
        scores = torch.tanh(keys + self.of_state(hidden).unsqueeze(1)) @ self.vector
        scores = scores if padding is None else scores.masked_fill(padding, -1e9)
        return torch.bmm(scores.softmax(1).unsqueeze(1), values).squeeze(1)


class Reader(nn.Module):
    """An LSTM over words, each fused with what it attends to: equations 6 and 7, or 11 and 12."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.attentions = nn.ModuleList(map(Attention, widths))
        self.first, self.second = nn.Linear(sum(widths) + UNITS, UNITS), nn.Linear(UNITS, UNITS)
        self.cell = nn.LSTMCell(UNITS, UNITS, bias=False)
        self.step = self._step

    def _step(self, word: Tensor, state: State, memories: list[Memory]) -> State:
        seen = [attend(memory, state[0]) for attend, memory in zip(self.attentions, memories, strict=True)]
        return self.cell(self.second(self.first(torch.cat([word, *seen], 1)).relu()), state)

    def forward(self, words: Tensor, *sources: Tensor) -> Tensor:
        memories = [attention.memory(x) for attention, x in zip(self.attentions, sources, strict=True)]
        # Every step gets inputs of one kind, so that it is compiled once.
        states = [tuple(torch.zeros(len(words), UNITS, requires_grad=True) for _ in range(2))]
        for word in words.unbind(1):
            states.append(self.step(word.contiguous(), states[-1], memories))
        return torch.stack([hidden for hidden, _ in states[1:]], 1)


class Summarizer(nn.Module):
    """With `real_words`, the encoder reads an event's words joined, in place of all 20 x 25 slots."""

    def __init__(self, real_words: bool) -> None:
        super().__init__()
        self.real_words = real_words
        self.embedding = nn.Embedding(VOCABULARY, UNITS)
        self.encoder, self.decoder = Reader(FEATURES), Reader(FEATURES, UNITS)
        self.within, self.across = Attention(UNITS), nn.LSTMCell(UNITS, UNITS, bias=False)
        self.to_words, self.to_occurrence = nn.Linear(UNITS, VOCABULARY), nn.Linear(UNITS, VOCABULARY)

    def _summarize(self, states: Tensor, read: Tensor) -> Tensor:
        """Equations 9 and 10. `read` [N, M, L] marks the slots that `states` holds."""
        if self.real_words:
            places = read.flatten(1).cumsum(1) - 1
            states = states[torch.arange(len(states)).unsqueeze(1), places]
        grouped = [(torch.zeros(len(states), UNITS),) * 2]
        for words, real in zip(states.view(*read.shape, UNITS).unbind(1), read.unbind(1), strict=True):
            seen = self.within(self.within.memory(words), grouped[-1][0], ~real)
            grouped.append(self.across(seen, grouped[-1]))
        return torch.stack([hidden for hidden, _ in grouped[1:]], 1)

    def _discriminative(self, states: Tensor, lengths: Tensor, target: Tensor) -> Tensor:
        if self.real_words:  # The padding repeats the last real state.
            places = torch.minimum(torch.arange(states.shape[1]), lengths.unsqueeze(1) - 1)
            states = states[torch.arange(len(states)).unsqueeze(1), places]
        best, is_word = self.to_occurrence(states).max(1).values.float(), (target >= MARKERS).float()
        absent = 1 - torch.zeros_like(best).scatter(1, target, is_word)
        margins = (best.unsqueeze(1) + 1 - best.gather(1, target).unsqueeze(2)).relu()
        return (torch.bmm(is_word.unsqueeze(1), margins).squeeze(1) * absent).mean()

    def forward(self, features: Tensor, sentences: Tensor, target: Tensor) -> Tensor:
        read = sentences > 0 if self.real_words else torch.ones_like(sentences, dtype=torch.bool)
        joined = [words[real] for words, real in zip(sentences, read, strict=True)]
        states = self.encoder(self.embedding(nn.utils.rnn.pad_sequence(joined, batch_first=True)), features)
        previous = self.embedding(functional.pad(target[:, :WORDS], (1, 0), value=1))
        written, real = self.decoder(previous, features, self._summarize(states, read)), target > 0
        cross_entropy = functional.cross_entropy(self.to_words(written[real]), target[real])
        return cross_entropy + 0.1 * self._discriminative(states, read.sum((1, 2)), target)


def training_step(
    threads: int, real_words: bool, bfloat16: bool, compiled: bool = False
) -> Callable[[], None]:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # As TensorFlow does.
    torch.manual_seed(0)
    model, data = Summarizer(real_words), batches(END)
    if compiled:
        model.encoder.step = torch.compile(model.encoder.step, dynamic=False)
    optimizer = torch.optim.Adam(model.parameters(), 3e-4, fused=True)

    def step() -> None:
        batch = next(data)
        features, sentences, target = (torch.tensor(batch[k]) for k in ("features", "row_tokens", "tokens"))
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            loss = model(features, sentences.long(), target[:, 0].long())
        loss.backward()
        optimizer.step()

    return step
