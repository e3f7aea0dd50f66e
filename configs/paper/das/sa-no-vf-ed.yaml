# DaS Table VI, w/o VF-ED.
# Published, on true events: METEOR 9.13, CIDEr 27.85.
base: paper/das/sa
captioner: {encoder_visual: false, decoder_visual: false}
