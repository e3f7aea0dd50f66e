base: uca/ablation/das-ha
stages:
  scst: {job: scst, reward: {METEOR: 1}, epochs: 1, baseline: leave_one_out, samples: 3, temperature: 0.5, learning_rate: 1.0e-3, schedule: cosine, clip_norm: 1, batch_size: 48}
