# The report's Table 1, row 1: no TSRM, gate or sentence RNN.
# Published, on true events: METEOR 9.96, CIDEr 32.67, BLEU-4 1.67.
base: paper/tsrm/cross-entropy
proposer: null
selector: {name: top_k}
captioner: {exact_switches: false, tsrm: false, gate: false, sentence_rnn: false}
stages: {proposer: null, selector: null}
