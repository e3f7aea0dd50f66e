# The papers' ablations on UCA share this small budget: 96 units and 6 epochs, scored on true events.
units: 96
text: {min_count: 3, max_words: 30}
features: {pca: 128}
captioner: {name: ta, segments: 10}
stages:
  captioner:
    {job: cross_entropy, epochs: 6, learning_rate: 6.0e-3, schedule: cosine, warmup: 0.05, clip_norm: 5, validate_every: 3, keep: last}
