# Every setting that format 2 stores. A new part joins `parts`; a new format adds a document after `---`.
recipe:
  format_version: 2
  seed: 0
  units: null
  precision: float32
  deterministic: false
  checkpoint_seconds: 300.0
  data: {train: train, validation: val, enlarge: 0.0, enlarge_seed: 0}
  text: {min_count: 3, max_words: 25}
  features: {standardise: channel, pca: null, stride: 1, proposer_stride: 1}
  proposer: null
  selector: {name: top_k, count: 4, nms: 0.5, min_score: 0.0}
  segment_captioner: null
  captioner: {name: ta, units: 512, segments: 20, dropout: 0.2}
  memory: {events: 1024, sentences: 4096, ngrams: 16384}
  decoding: {search: greedy, beams: 3, samples: 32, length_penalty: 0.0, temperature: 1.0, block_ngrams: 0, segments: null,
    report: best, recall: false, trust: 0.6}
  ranking: {caption_weight: 0.0, min_words: 1, keep: null, merge_tiou: 0.7, sentence_score: false}
  stages:
    scst:
      job: scst
      epochs: 10
      min_steps: 0
      batch_size: 32
      bucket: 8
      enlarged: true
      learning_rate: 0.0003
      schedule: step
      decay: 1.0
      decay_every: 1
      decay_after: 0
      warmup: 0.0
      weight_decay: 0.0
      clip_norm: null
      clip_value: null
      weight_averaging: 0.0
      feature_dropout: 0.0
      jitter: 0.0
      events: truth
      folds: 1
      label_smoothing: 0.0
      min_tiou: 0.8
      proposer_weight: 0.0
      reward: {METEOR: 1.0, CIDEr: 1.0}
      baseline: greedy
      samples: 1
      temperature: 1.0
      sequences: 24
      validate_every: 1
      keep: best
      patience: null
      monitor: {METEOR: 1.0}
parts:
  proposer:
  - {name: bi_sst, units: 512, anchors: 128, dropout: 0.3, positive_tiou: 0.5, max_proposals: 1000, balance: 1.0,
    changes: false}
  - {name: dbg, units: 256, bins: 100, dropout: 0.3, l2: 1.0, max_proposals: 100, span_features: false, changes: false,
    longest: 1.0}
  - {name: span_map, units: 48, bins: 128, layers: 4, dropout: 0.5, crop: 0.5, max_proposals: 1000}
  - {name: change_points, penalty: 0.01, noise_penalty: 1.5, min_seconds: 1.0, max_events: 50}
  selector:
  - {name: top_k, count: 4, nms: 0.5, min_score: 0.0}
  - {name: fitted_top_k, density: 1.0, max_events: 30, min_nms: 0.1}
  - {name: esgn, units: 512, dropout: 0.5, stride: 1, max_candidates: 100, max_events: 30, rerank: false, start: true,
    scheduled_sampling: 0.25, relative: false, nms: 1.0}
  - {name: best_sequence, density: 1.5, max_events: 30, max_candidates: 400}
  captioner:
  - {name: show_and_tell, units: 512, dropout: 0.5}
  - {name: ta, units: 512, segments: 20, dropout: 0.2}
  - {name: das, units: 512, segments: 20, attention: hierarchical, encoder_visual: true, decoder_visual: true, discriminative_weight: 0.1,
    dropout: 0.2}
  - {name: tsrm_cmg, units: 512, heads: 16, tsrm: true, sentence_rnn: true, gate: true, exact_switches: true, max_rows: 256,
    project_above: 1024, dropout: 0.5, swap_context: 0.0}
  - {name: bi_afcg, units: 512, max_rows: 110, share_context: true, dropout: 0.3}
---
recipe:
  format_version: 3
  seed: 0
  units: null
  precision: null
  jit_compile: null
  deterministic: false
  checkpoint_seconds: 300.0
  data: {train: train, validation: val, enlarge: 0.0, enlarge_seed: 0}
  text: {min_count: 3, max_words: 25}
  features: {standardise: channel, pca: null, stride: 1, proposer_stride: 1}
  proposer: null
  selector: {name: top_k, count: 4, nms: 0.5, min_score: 0.0}
  segment_captioner: null
  captioner: {name: ta, units: 512, segments: 20, dropout: 0.2}
  memory: {events: 1024, sentences: 4096, ngrams: 16384}
  decoding: {search: greedy, beams: 3, samples: 32, length_penalty: 0.0, temperature: 1.0, block_ngrams: 0, segments: null,
    report: best, recall: false, trust: 0.6}
  ranking: {caption_weight: 0.0, min_words: 1, keep: null, merge_tiou: 0.7, sentence_score: false}
  stages:
    scst:
      job: scst
      epochs: 10
      min_steps: 0
      batch_size: 32
      bucket: 8
      enlarged: true
      learning_rate: 0.0003
      schedule: step
      decay: 1.0
      decay_every: 1
      decay_after: 0
      warmup: 0.0
      weight_decay: 0.0
      clip_norm: null
      clip_value: null
      weight_averaging: 0.0
      feature_dropout: 0.0
      jitter: 0.0
      events: truth
      folds: 1
      label_smoothing: 0.0
      min_tiou: 0.8
      proposer_weight: 0.0
      reward: {METEOR: 1.0, CIDEr: 1.0}
      baseline: greedy
      samples: 1
      temperature: 1.0
      sequences: 24
      validate_every: 1
      keep: best
      patience: null
      monitor: {METEOR: 1.0}
parts:
  selector:
  - {name: top_k, count: 4, nms: 0.5, min_score: 0.0}
