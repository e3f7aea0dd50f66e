# Every part of TSRM+CMG, for the stitched set: videos of about 80 seconds, with a row each second.
base: captaincook4d/tsrm-cmg
text: {min_count: 3, max_words: 16}
features: {stride: 1, pca: 128, proposer_stride: 1}
proposer: {bins: 48}
captioner: {max_rows: 8}
stages:
  captioner: {epochs: 75, batch_size: 8}
  scst: {batch_size: 8}
