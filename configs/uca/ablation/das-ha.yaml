base: uca/ablation/ta
segment_captioner: {name: show_and_tell, dropout: 0.2}
captioner: {name: das, segments: 10}
stages:
  captioner: null
  segment_captioner: {job: segment_captioner, epochs: 6, learning_rate: 6.0e-3, schedule: cosine, warmup: 0.05, clip_norm: 5, validate_every: 3, keep: last}
  division: {job: division}
  summarizer: {job: cross_entropy, epochs: 6, learning_rate: 6.0e-3, schedule: cosine, warmup: 0.05, clip_norm: 5, validate_every: 3, keep: last}
