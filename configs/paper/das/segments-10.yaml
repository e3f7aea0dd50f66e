# DaS Table VIII, N_m = 10.
base: paper/das/ha
captioner: {segments: 10}
