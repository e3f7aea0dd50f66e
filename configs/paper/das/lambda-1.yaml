# DaS Table VII, lambda_d = 1.
# Published, on true events: METEOR 9.51, CIDEr 30.31.
base: paper/das/ha
captioner: {discriminative_weight: 1}
