# DaS Table VI, w/o VF-D.
base: paper/das/sa
captioner: {decoder_visual: false}
