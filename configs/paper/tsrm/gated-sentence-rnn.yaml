# The report's Table 1, row 4.
base: paper/tsrm/plain
captioner: {sentence_rnn: true, gate: true}
