# The recipe to start from with your own videos: tens to a few thousand, of any length.
# docs/training.md tells how to use it, and docs/results.md what it scores.
units: 128
text: {min_count: 1, max_words: 40}
proposer: {name: span_map, units: 48}
selector: {name: best_sequence}
captioner: {name: tsrm_cmg, heads: 4, sentence_rnn: false, max_rows: 12, project_above: 0, dropout: 0.4}
decoding: {search: beam, length_penalty: 1, block_ngrams: 4}
ranking: {sentence_score: true}
stages:
  proposer:
    job: proposer
    epochs: 8
    min_steps: 1200
    batch_size: 4
    learning_rate: 3.0e-3
    schedule: cosine
    warmup: 0.05
    weight_decay: 0.05
    clip_norm: 1
    validate_every: 2
    keep: least_loss # On a few validation videos, a score would choose an epoch by luck.
  captioner:
    job: cross_entropy
    epochs: 20
    min_steps: 1200
    batch_size: 4
    bucket: 1
    learning_rate: 4.0e-3
    schedule: cosine
    warmup: 0.05
    clip_norm: 5
    jitter: 0.5
    feature_dropout: 0.2
    validate_every: 4
    keep: least_loss
    patience: 5
