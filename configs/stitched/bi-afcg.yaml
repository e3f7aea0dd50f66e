# Every part of Bi-AFCG, for the stitched set: videos of about 80 seconds, with a row each second.
base: bi-afcg
units: 64
text: {min_count: 5, max_words: 16}
features: {pca: 128}
proposer: {anchors: 16, dropout: 0, changes: true, positive_tiou: 0.7, balance: 0.5, max_proposals: 200}
selector: {name: fitted_top_k, density: 1.4}
captioner: {max_rows: 8}
decoding: {search: beam, length_penalty: 1, block_ngrams: 4}
ranking: {caption_weight: 0.2, keep: 5}
stages:
  proposer: {epochs: 10, batch_size: 4, learning_rate: 1.5e-2, schedule: cosine, warmup: 0.05, clip_norm: 1, validate_every: 10, keep: last}
  joint:
    {epochs: 2, min_steps: 2400, batch_size: 16, proposer_weight: 2, learning_rate: 1.0e-2, schedule: cosine, warmup: 0.05, clip_norm: 5, validate_every: 2, keep: last}
