base: uca/ablation/das-ha
captioner: {attention: simple}
