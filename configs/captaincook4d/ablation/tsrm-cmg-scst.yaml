# The report's ablations are the captioner of captaincook4d/tsrm-cmg, scored on true events, decoded greedily.
base: captaincook4d/tsrm-cmg
proposer: null
selector: {name: top_k}
decoding: {search: greedy, block_ngrams: 0}
stages: {proposer: null, selector: null, scst: {events: truth, baseline: leave_one_out, samples: 4}}
