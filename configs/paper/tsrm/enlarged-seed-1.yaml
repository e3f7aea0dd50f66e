# A further member for the report's Table 2, "+ ensemble".
# Published, on true events for the ensemble: METEOR 14.85. On found events: METEOR 10.31.
base: paper/tsrm/enlarged
seed: 1
