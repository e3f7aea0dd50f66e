base: stitched/ablation/das-sa
captioner: {encoder_visual: false, decoder_visual: false}
