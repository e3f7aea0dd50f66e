# The report's Table 1, row 3.
# Published, on true events: METEOR 10.76, CIDEr 40.51, BLEU-4 2.28.
base: paper/tsrm/plain
captioner: {sentence_rnn: true}
