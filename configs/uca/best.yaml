# UCA: short videos of 32 wide feature rows, with free-form sentences.
base: captaincook4d/best
units: 160
text: {min_count: 3, max_words: 30}
features: {pca: 64, stride: 1}
proposer: {bins: 48}
captioner: {max_rows: 4, project_above: 1024}
stages:
  proposer: {min_steps: 0, batch_size: 16, validate_every: 8}
  captioner: {epochs: 12, batch_size: 8, learning_rate: 5.0e-3, clip_norm: 1, weight_decay: 0.05, feature_dropout: 0.15, validate_every: 12}
  scst:
    job: scst
    reward: {METEOR: 4, CIDEr_video: 1, Bleu_4: 2}
    baseline: leave_one_out
    samples: 4
    temperature: 0.5
    jitter: 0.5
    feature_dropout: 0.15
    epochs: 4
    batch_size: 8
    bucket: 1
    learning_rate: 1.0e-3
    schedule: cosine
    warmup: 0.05
    clip_norm: 1
    validate_every: 4
    keep: last
