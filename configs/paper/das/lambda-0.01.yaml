# DaS Table VII, lambda_d = 0.01.
base: paper/das/ha
captioner: {discriminative_weight: 0.01}
