# DaS Table VIII, N_m = 40.
base: paper/das/ha
captioner: {segments: 40}
