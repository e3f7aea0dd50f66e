"""The papers' equations, line for line, one example at a time, with no code from the product.

`xp` is NumPy, or `tf.experimental.numpy` where gradients are wanted. `weights` maps a path to an array.
"""

import math

import numpy as np

START = 1


class Equations:
    def __init__(self, weights, xp=np, drop=lambda x: x):
        self.w, self.xp, self.drop = weights, xp, drop

    def cat(self, *parts):
        return self.xp.concatenate(parts)

    def sigmoid(self, x):
        return 1 / (1 + self.xp.exp(-x))

    def relu(self, x):
        return self.xp.maximum(x, 0 * x)

    def softmax(self, x):
        e = self.xp.exp(x - self.xp.max(x))
        return e / self.xp.sum(e)

    def dot(self, x, matrix):
        return self.xp.sum(x[:, None] * matrix, 0)

    def fc(self, names, *parts):
        """One affine layer over the joined `parts`. The product stores its matrix in one block a part."""
        names = names.split()
        y = self.dot(self.cat(*parts), self.xp.concatenate([self.w[f"{name}/kernel"] for name in names]))
        return sum((self.w[f"{name}/bias"] for name in names if f"{name}/bias" in self.w), y)

    def zeros(self, lstm):
        zero = np.zeros(self.w[f"{lstm}/gates/kernel"].shape[1] // 4, np.float32)
        return zero, zero

    def lstm(self, names, inputs, state):
        """DaS (2), (3)."""
        h, c = state
        i, f, o, g = self.xp.split(self.fc(f"{names}/gates", *inputs, h), 4)
        c = self.sigmoid(f) * c + self.sigmoid(i) * self.xp.tanh(g)
        return self.sigmoid(o) * self.xp.tanh(c), c

    def att(self, name, xs, h, more=("", ())):
        """DaS (5)."""
        hidden = [self.fc(f"{name}/key {name}/query {more[0]}", x, h, *more[1]) for x in xs]
        a = self.softmax(
            self.xp.stack([self.xp.sum(self.xp.tanh(u) * self.w[f"{name}/score"][0]) for u in hidden])
        )
        return self.dot(a, self.xp.stack(list(xs)))

    def attention_lstm(self, name, xs, state):
        """DaS (4)."""
        return self.lstm(f"{name}/lstm", [self.att(f"{name}/attention", xs, state[0])], state)

    def vtf(self, name, visual, word, h, summary=None):
        """DaS (6) and (11)."""
        parts = {"from_word": word}
        if f"{name}/from_features/kernel" in self.w:
            parts["from_features"] = self.att(f"{name}/attention", visual, h)
        if summary is not None:
            parts["from_summary"] = summary
        first = self.fc(" ".join(f"{name}/{part}" for part in parts), *parts.values())
        return self.fc(f"{name}/second", self.relu(first))

    def fuse(self, name, visual, words):
        """DaS (7)."""
        state, states = self.zeros(f"{name}/lstm"), []
        for word in words:
            state = self.lstm(f"{name}/lstm", [self.vtf(f"{name}/fusion", visual, word, state[0])], state)
            states.append(state[0])
        return states

    def groups(self, name, states, lengths):
        """DaS (9)."""
        state, found = self.zeros(f"{name}/cell/lstm"), []
        for end, length in zip(np.cumsum(lengths), lengths, strict=True):
            state = self.attention_lstm(f"{name}/cell", states[end - length : end], state)
            found.append(self.drop(state[0]))
        return found

    def discriminative(self, name, states, tokens):
        table = self.xp.transpose(self.w[f"{name}/table"])
        s = self.xp.max(self.xp.stack([self.dot(h, table) + self.w[f"{name}/bias"] for h in states]), 0)
        present = {int(token) for token in tokens if token > 3}
        absent = np.array([i not in present for i in range(s.shape[0])], np.float32)
        return sum(self.xp.sum(self.relu(1 - (s[j] - s)) * absent) for j in present) / s.shape[0]

    def embed(self, token):
        return self.w["m/embedding/table"][int(token)]

    def log_prob(self, h, token):
        """DaS (13)."""
        return self.xp.log(self.softmax(self.fc("m/to_words", self.drop(h)))[int(token)])

    def das(self, visual, sentences, tokens):
        """The log-probability of each token, and L_d. Without `sentences` it is the TA baseline."""
        memory, penalty = None, 0.0
        if sentences is not None:
            memory = [
                self.drop(h)
                for h in self.fuse("m/encoder", visual, [self.embed(w) for s in sentences for w in s])
            ]
            penalty = self.discriminative("m/discriminative", memory, tokens)
            if "m/summary/cell/lstm/gates/kernel" in self.w:
                memory = self.groups("m/summary", memory, [len(s) for s in sentences])
        state, found = self.zeros("m/lstm"), []
        for previous, token in zip([START, *tokens], tokens, strict=False):
            summary = memory and self.att("m/summary/attention", memory, state[0])  # (8), (10)
            fused = self.vtf("m/fusion", visual, self.embed(previous), state[0], summary)
            state = self.lstm("m/lstm", [fused], state)  # (12)
            found.append(self.log_prob(state[0], token))
        return found, penalty

    def show_and_tell(self, row, tokens):
        state = self.lstm(
            "m/input_gates m/lstm", [self.drop(self.fc("m/from_row", row))], self.zeros("m/lstm")
        )
        found = []
        for previous, token in zip([START, *tokens], tokens, strict=False):
            state = self.lstm("m/input_gates m/lstm", [self.embed(previous)], state)
            found.append(self.log_prob(state[0], token))
        return found

    def tsrm(self, name, events, segments, heads):
        xp, found = self.xp, []
        centre, length = segments.mean(1), np.maximum(segments[:, 1] - segments[:, 0], 0.1)
        q, k, v = (
            [xp.split(self.fc(f"{name}/{p}", e), heads) for e in events] for p in ("query", "key", "value")
        )
        width = q[0][0].shape[0]
        rates = 100 / 10000 ** (np.arange(width * heads // 4) / (width * heads // 4))
        for i in range(len(events)):
            temporal = []
            for j in range(len(events)):
                a, b = (centre[i] - centre[j]) / length[i] * rates, math.log(length[j] / length[i]) * rates
                code = np.concatenate([np.sin(a), np.cos(a), np.sin(b), np.cos(b)]).astype(np.float32)
                temporal.append(
                    self.fc(f"{name}/temporal_score", xp.tanh(self.fc(f"{name}/temporal_hidden", code)))
                )
            parts = []
            for n in range(heads):
                scores = [xp.sum(q[i][n] * k[j][n]) / math.sqrt(width) + t[n] for j, t in enumerate(temporal)]
                parts.append(self.dot(self.softmax(xp.stack(scores)), xp.stack([value[n] for value in v])))
            found.append(self.cat(*parts))
        return found

    def gate(self, name, z, s, h):
        w, u = (
            self.xp.tanh(self.fc(f"{name}/from_visual", z)),
            self.xp.tanh(self.fc(f"{name}/from_linguistic", s)),
        )
        g = self.sigmoid(self.fc(f"{name}/gate", self.drop(self.cat(h, u, w))))
        return self.cat(g * w, (1 - g) * u)

    def tsrm_cmg(self, rows, duration, segments, captions, heads):
        """The log-probabilities of a whole video's tokens. The weights tell which parts the model has."""
        related, hierarchical, gated = (
            f"m/{name}/kernel" in self.w for name in ("from_mean", "sentence_lstm/gates", "gate/gate")
        )
        if "m/from_row/kernel" in self.w:
            rows = [self.relu(self.fc("m/from_row", row)) for row in rows]
        own = [rows[row_at(a, len(rows), duration) : row_at(b, len(rows), duration) + 1] for a, b in segments]
        z = [sum(event) / len(event) for event in own]
        if related:
            e = [self.drop(self.relu(self.fc("m/from_mean", mean))) for mean in z]
            cells = np.minimum(np.floor(99 * segments / duration), 99)
            position = [np.float32([a <= cell <= b for cell in range(100)]) for a, b in cells]
            if "m/relation/key/kernel" in self.w:
                relations = self.tsrm("m/relation", e, segments, heads)
                e = [self.cat(self.relu(r), x) for r, x in zip(relations, e, strict=True)]
            z = [self.cat(self.drop(x), p) for x, p in zip(e, position, strict=True)]
        sentence, found = self.zeros("m/word_lstm"), []
        s = sentence[0]
        for event, z_i, tokens in zip(own, z, captions, strict=True):
            state = self.zeros("m/word_lstm")
            if gated:
                sentence = self.lstm("m/sentence_lstm", [self.gate("m/gate", z_i, s, sentence[0])], sentence)
            elif hierarchical:
                state = sentence = self.lstm("m/sentence_lstm", [s, z_i], sentence)
            if "m/to_word_state/kernel" in self.w:
                state = (self.fc("m/to_word_state", sentence[1]),) * 2
            names, extra = ("m/event_gates", [z_i]) if related and not hierarchical else ("", [])
            for previous, token in zip([START, *tokens], tokens, strict=False):
                inputs = [*extra, self.embed(previous), self.att("m/attention", event, state[0])]
                state = self.lstm(f"{names} m/word_gates m/word_lstm", inputs, state)
                found.append(self.log_prob(state[0], token))
            s = state[0]
        return found

    def bi_afcg(self, rows, context, tokens):
        xp, found = self.xp, []
        lower = upper = self.zeros("m/lower")
        for previous, token in zip([START, *tokens], tokens, strict=False):
            word, both = self.embed(previous), self.cat(lower[0], upper[0])
            attended = self.att("m/attention", rows, both, ("m/context_key", [context]))
            v = xp.tanh(self.fc("m/from_attended", xp.tanh(attended)))
            g = self.sigmoid(self.fc("m/word_gate m/context_gate m/gate", word, context, both, v))
            lower = self.lstm(
                "m/word_gates m/lower", [word, self.fc("m/fuse", g * context, (1 - g) * v)], lower
            )
            upper = self.lstm("m/upper", [lower[0]], upper)
            found.append(self.log_prob(upper[0], token))
        return found


def row_at(seconds, rows, duration):
    return min(max(math.floor(rows * seconds / duration), 0), rows - 1)
