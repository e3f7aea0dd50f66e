# The report's Table 1, row 3.
base: paper/tsrm/plain
captioner: {sentence_rnn: true}
