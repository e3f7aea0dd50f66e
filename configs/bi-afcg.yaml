# Bi-AFCG: Bi-SST is trained first, then together with the captioner, which shares its LSTMs.
text: {min_count: 3, max_words: 30}
proposer: {name: bi_sst}
selector: {name: top_k, count: 16, nms: 0.7}
captioner: {name: bi_afcg}
ranking: {caption_weight: 5, min_words: 4, keep: 4, merge_tiou: 0.5}
stages:
  proposer: {job: proposer, epochs: 10, batch_size: 32, learning_rate: 1.0e-3, clip_norm: 100}
  joint:
    job: cross_entropy
    events: candidates
    min_tiou: 0.8
    proposer_weight: 0.2
    epochs: 20
    batch_size: 8
    learning_rate: 1.0e-3
    decay: 0.1
    decay_every: 10
    clip_norm: 100
