# Every part of DaS, for the stitched set: videos of about 80 seconds, with a row each second.
base: captaincook4d/das
text: {min_count: 5, max_words: 16}
features: {stride: 1, pca: 128}
proposer: {anchors: 16}
captioner: {segments: 4}
stages:
  proposer: {epochs: 12, validate_every: 12}
  segment_captioner: {epochs: 2, min_steps: 1000, folds: 2, learning_rate: 8.0e-3, validate_every: 2}
  summarizer: {epochs: 2, min_steps: 1500, learning_rate: 5.0e-3, validate_every: 2}
  scst: {reward: {CIDEr: 1}, epochs: 2, min_steps: 200, learning_rate: 1.0e-3, validate_every: 2}
