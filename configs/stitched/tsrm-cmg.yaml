# Every part of TSRM+CMG, for the stitched set: videos of about 80 seconds, with a row each second.
base: captaincook4d/tsrm-cmg
text: {min_count: 5, max_words: 16}
features: {stride: 1, pca: 128}
proposer: {units: 16, bins: 48, longest: 0.6}
selector: {stride: 4}
captioner: {max_rows: 8}
stages:
  proposer: {min_steps: 300}
  selector: {min_steps: 300}
  captioner: {min_steps: 1200, batch_size: 8}
  scst: {min_steps: 90, batch_size: 8, learning_rate: 1.0e-3}
