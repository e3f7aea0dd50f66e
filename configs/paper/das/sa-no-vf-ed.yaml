# DaS Table VI, w/o VF-ED.
base: paper/das/sa
captioner: {encoder_visual: false, decoder_visual: false}
