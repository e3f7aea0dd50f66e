# DaS Table VII, lambda_d = 1.
base: paper/das/ha
captioner: {discriminative_weight: 1}
