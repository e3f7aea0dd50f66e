# The report's Table 1, row 4.
# Published, on true events: METEOR 11.31, CIDEr 48.37, BLEU-4 2.74.
base: paper/tsrm/plain
captioner: {sentence_rnn: true, gate: true}
