# DaS Tables V and VI, DaS(SA).
base: paper/das/ha
captioner: {attention: simple}
