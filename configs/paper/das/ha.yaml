# DaS Table V, DaS(HA); also lambda_d = 0.1 in Table VII and N_m = 20 in Table VIII.
# Published, on true events: METEOR 9.55, CIDEr 30.47.
base: paper/das/das
proposer: null
stages: {proposer: null, scst: null}
