"""The recurrent layers, one step at a time in NumPy."""

import numpy as np

from tests.models.proposals.batches import affine, sigmoid


def lstm_step(layer, value, hidden, cell):
    write, forget, content, read = np.split(affine(layer.project, value) + hidden @ layer.kernel.numpy(), 4)
    cell = sigmoid(forget + 1) * cell + sigmoid(write) * np.tanh(content)
    return sigmoid(read) * np.tanh(cell), cell


def lstm(layer, values):
    state, states = (np.zeros(layer.units),) * 2, []
    for value in values:
        state = lstm_step(layer, value, *state)
        states.append(state[0])
    return np.array(states)


def gru(layer, values):
    hidden, states = np.zeros(layer.units), []
    for value in values:
        new, old = np.split(affine(layer.project, value), 3), np.split(hidden @ layer.kernel.numpy(), 3)
        update, reset = sigmoid(new[0] + old[0]), sigmoid(new[1] + old[1])
        hidden = update * hidden + (1 - update) * np.tanh(new[2] + reset * old[2])
        states.append(hidden)
    return np.array(states)
