# DaS Table VII, lambda_d = 0.
base: paper/das/ha
captioner: {discriminative_weight: 0}
