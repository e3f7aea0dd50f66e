# DaS's "dropout 0.8" read as the share dropped; das-ha reads it as the share kept.
base: uca/ablation/das-ha
captioner: {dropout: 0.8}
