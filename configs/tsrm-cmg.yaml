# Wang, Zheng and Yu (2020), whole: DBG, ESGN, TSRM with cross-modal gating, and self-critical training.
# The report trains on one video a step. Batches of 16 take fewer steps, at four times its learning rates.
text: {min_count: 5, max_words: 30}
proposer: {name: dbg}
selector: {name: esgn}
captioner: {name: tsrm_cmg}
stages:
  proposer: {job: proposer, epochs: 12, batch_size: 16, learning_rate: 1.0e-3, decay: 0.1, decay_every: 8}
  selector:
    {job: selector, epochs: 25, batch_size: 16, learning_rate: 2.0e-4, decay: 0.5, decay_every: 3, clip_value: 100}
  captioner:
    job: cross_entropy
    epochs: 25
    batch_size: 16
    bucket: 16
    learning_rate: 4.0e-4
    decay: 0.5
    decay_every: 3
    decay_after: 8
    clip_value: 100
  scst:
    job: scst
    events: candidates
    sequences: 24
    epochs: 40
    batch_size: 1
    learning_rate: 3.0e-5
    decay: 0.8
    decay_every: 4
    clip_value: 100
