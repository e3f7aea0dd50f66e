# DaS Table VII, lambda_d = 0.01.
# Published, on true events: METEOR 9.51, CIDEr 30.11.
base: paper/das/ha
captioner: {discriminative_weight: 0.01}
