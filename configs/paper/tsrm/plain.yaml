# The report's Table 1, row 1: no TSRM, gate or sentence RNN.
base: paper/tsrm/cross-entropy
proposer: null
selector: {name: top_k}
captioner: {tsrm: false, gate: false, sentence_rnn: false}
stages: {proposer: null, selector: null}
