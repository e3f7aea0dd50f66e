# The whole DaS pipeline, sized for the generated videos of `dvc-tf demo`.
units: 64
text: {min_count: 1, max_words: 8}
proposer: {name: bi_sst, anchors: 6, dropout: 0.1}
selector: {name: top_k, count: 4, nms: 0.1, min_score: 0.5}
segment_captioner: {name: show_and_tell, dropout: 0.1}
captioner: {name: das, segments: 4, dropout: 0.1}
ranking: {sentence_score: true}
stages:
  proposer: {job: proposer, epochs: 3, min_steps: 200, batch_size: 16, learning_rate: 0.01, schedule: cosine}
  segment_captioner: {job: segment_captioner, epochs: 3, min_steps: 300, learning_rate: 0.01, schedule: cosine}
  division: {job: division}
  summarizer: {job: cross_entropy, epochs: 3, min_steps: 250, learning_rate: 0.005, schedule: cosine, clip_norm: 5}
