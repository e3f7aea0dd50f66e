# DaS's "dropout 0.8" read as the share dropped; das-ha reads it as the share kept.
# This reading takes METEOR from 9.88 to 7.88.
base: uca/ablation/das-ha
captioner: {dropout: 0.8}
