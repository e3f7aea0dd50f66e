# Every part of TSRM+CMG, for the stitched set: videos of about 80 seconds, with a row each second.
# It has not been trained to the end, and may need more epochs; see docs/results.md.
base: captaincook4d/tsrm-cmg
text: {min_count: 5, max_words: 16}
features: {stride: 1, pca: 128}
proposer: {bins: 48, longest: 0.6}
captioner: {max_rows: 8}
stages:
  proposer: {epochs: 10, validate_every: 10}
  selector: {epochs: 10, validate_every: 10}
  captioner: {epochs: 60, batch_size: 8, validate_every: 60}
  scst: {batch_size: 8, learning_rate: 1.0e-3}
