# UCA: short videos of 32 wide feature rows, with free-form sentences.
base: small-data
units: 96
text: {min_count: 3, max_words: 30}
features: {pca: 128}
proposer: {bins: 48}
captioner: {max_rows: 4, project_above: 1024, dropout: 0.2}
stages:
  proposer: {min_steps: 0, batch_size: 16, validate_every: 8}
  captioner: {batch_size: 8, learning_rate: 6.0e-3, clip_norm: 1, weight_decay: 0.05, jitter: 0, feature_dropout: 0.1, validate_every: 8}
  scst:
    job: scst
    reward: {METEOR: 3, CIDEr_video: 1}
    baseline: leave_one_out
    samples: 4
    temperature: 0.5
    epochs: 3
    batch_size: 8
    bucket: 1
    learning_rate: 1.0e-3
    schedule: cosine
    warmup: 0.05
    clip_norm: 1
    validate_every: 3
    keep: last
