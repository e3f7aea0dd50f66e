# DaS Table VIII, N_m = 10.
# Published, on true events: METEOR 9.51, CIDEr 30.11.
base: paper/das/ha
captioner: {segments: 10}
