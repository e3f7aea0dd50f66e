# Every part of DaS, for the stitched set: videos of about 80 seconds, with a row each second.
base: captaincook4d/das
text: {min_count: 3, max_words: 16}
features: {stride: 1, pca: 128, proposer_stride: 1}
proposer: {anchors: 16}
stages:
  proposer: {epochs: 30, validate_every: 30}
