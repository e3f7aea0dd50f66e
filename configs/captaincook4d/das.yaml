# Every part of DaS, sized for a few CPU-minutes on CaptainCook4D. docs/papers.md explains the options.
base: das
units: 96
text: {min_count: 1, max_words: 30}
features: {stride: 4, pca: 96}
proposer: {units: 32, anchors: 24, dropout: 0, changes: true, positive_tiou: 0.7, balance: 0.5, max_proposals: 400}
selector: {name: fitted_top_k, min_nms: 0.25}
segment_captioner: {dropout: 0.3}
captioner: {segments: 6}
decoding: {search: beam, length_penalty: 1, block_ngrams: 4}
stages:
  proposer:
    {epochs: 35, batch_size: 4, learning_rate: 1.5e-2, schedule: cosine, warmup: 0.05, clip_norm: 1, weight_decay: 0.05, validate_every: 35, keep: last}
  segment_captioner:
    {epochs: 30, learning_rate: 1.0e-2, schedule: cosine, warmup: 0.05, clip_norm: 5, validate_every: 30, keep: last}
  summarizer:
    {epochs: 50, learning_rate: 6.0e-3, schedule: cosine, warmup: 0.05, clip_norm: 5, jitter: 0.5, feature_dropout: 0.2, validate_every: 25, keep: last}
  scst:
    baseline: leave_one_out
    samples: 4
    temperature: 0.5
    jitter: 0.5
    feature_dropout: 0.2
    epochs: 2
    learning_rate: 3.0e-4
    schedule: cosine
    clip_norm: 1
    validate_every: 2
    keep: last
