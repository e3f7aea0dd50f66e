# Every part of DaS, for the stitched set: videos of about 80 seconds, with a row each second.
# It has not been trained to the end, and may need more epochs; see docs/results.md.
base: captaincook4d/das
text: {min_count: 5, max_words: 16}
features: {stride: 1, pca: 128}
proposer: {anchors: 16}
captioner: {segments: 4}
stages:
  proposer: {epochs: 12, validate_every: 12}
  summarizer: {epochs: 40, validate_every: 40}
  scst: {epochs: 3, learning_rate: 1.0e-3, validate_every: 3}
