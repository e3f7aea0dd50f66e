# DaS Table VI, w/o VF-E.
base: paper/das/sa
captioner: {encoder_visual: false}
