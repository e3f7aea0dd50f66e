# Division and Summarization, whole: Bi-SST, the segment captioner, DaS(HA) and self-critical training.
text: {min_count: 3, max_words: 25}
proposer: {name: bi_sst}
selector: {name: top_k, count: 4, nms: 0.5}
segment_captioner: {name: show_and_tell}
captioner: {name: das, attention: hierarchical, segments: 20, discriminative_weight: 0.1}
stages:
  proposer: {job: proposer, epochs: 10, batch_size: 32, learning_rate: 1.0e-3, clip_norm: 100}
  segment_captioner: {job: segment_captioner, folds: 3, epochs: 15, learning_rate: 5.0e-4, decay: 0.8, decay_every: 3}
  division: {job: division}
  summarizer: {job: cross_entropy, epochs: 15, batch_size: 32, learning_rate: 3.0e-4, decay: 0.8, decay_every: 3}
  scst: {job: scst, epochs: 5, batch_size: 32, learning_rate: 5.0e-5}
