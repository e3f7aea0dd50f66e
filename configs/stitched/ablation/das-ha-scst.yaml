base: stitched/das
proposer: null
selector: {name: top_k}
decoding: {search: greedy, block_ngrams: 0}
stages: {proposer: null}
