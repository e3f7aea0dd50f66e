# DaS's ablations share the sizes of stitched/das, and are scored on true events, decoded greedily.
units: 96
text: {min_count: 5, max_words: 16}
features: {pca: 128}
captioner: {name: ta, segments: 4}
stages:
  captioner:
    {job: cross_entropy, epochs: 2, min_steps: 1500, learning_rate: 5.0e-3, schedule: cosine, warmup: 0.05, clip_norm: 5, jitter: 0.5, feature_dropout: 0.2, validate_every: 2, keep: last}
