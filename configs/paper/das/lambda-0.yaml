# DaS Table VII, lambda_d = 0.
# Published, on true events: METEOR 9.45, CIDEr 29.57.
base: paper/das/ha
captioner: {discriminative_weight: 0}
