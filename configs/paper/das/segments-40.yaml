# DaS Table VIII, N_m = 40.
# Published, on true events: METEOR 9.52, CIDEr 30.33.
base: paper/das/ha
captioner: {segments: 40}
