# DaS Tables V and VI, DaS(SA).
# Published, on true events: METEOR 9.30, CIDEr 29.58.
base: paper/das/ha
captioner: {attention: simple}
