base: stitched/ablation/das-ha
captioner: {attention: simple}
