# Every part of TSRM+CMG, sized for a few CPU-minutes on CaptainCook4D. docs/papers.md explains the options.
base: tsrm-cmg
units: 96
text: {min_count: 1, max_words: 30}
features: {stride: 2, pca: 96}
proposer: {units: 24, bins: 192, longest: 0.17, dropout: 0, l2: 0.1, span_features: true, changes: true, max_proposals: 200}
selector: {units: 32, stride: 8, max_candidates: 200, relative: true, nms: 0.3, rerank: true}
captioner: {heads: 4, max_rows: 12, dropout: 0.3, swap_context: 0.75}
decoding: {search: beam, length_penalty: 1, block_ngrams: 4}
stages:
  proposer:
    {epochs: 2, min_steps: 1400, batch_size: 4, learning_rate: 1.0e-2, schedule: cosine, warmup: 0.05, clip_norm: 5, weight_decay: 0.05, validate_every: 2, keep: last}
  selector:
    {epochs: 6, min_steps: 1000, batch_size: 4, learning_rate: 1.0e-2, schedule: cosine, warmup: 0.05, feature_dropout: 0.2, validate_every: 6, keep: last}
  captioner:
    epochs: 2
    min_steps: 850
    batch_size: 4
    bucket: 4
    learning_rate: 6.0e-3
    schedule: cosine
    warmup: 0.05
    clip_value: null
    clip_norm: 5
    jitter: 0.5
    feature_dropout: 0.2
    validate_every: 2
    keep: last
  scst:
    sequences: 4
    temperature: 0.5
    epochs: 2
    batch_size: 4
    learning_rate: 2.0e-4
    schedule: cosine
    clip_value: null
    clip_norm: 1
    validate_every: 2
    keep: last
