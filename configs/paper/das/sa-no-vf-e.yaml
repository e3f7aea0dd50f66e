# DaS Table VI, w/o VF-E.
# Published, on true events: METEOR 9.17, CIDEr 27.72.
base: paper/das/sa
captioner: {encoder_visual: false}
