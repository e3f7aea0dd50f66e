# DaS Table VI, w/o VF-D.
# Published, on true events: METEOR 9.20, CIDEr 27.66.
base: paper/das/sa
captioner: {decoder_visual: false}
