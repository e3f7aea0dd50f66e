# A further member for the report's Table 2, "+ ensemble".
base: paper/tsrm/enlarged
seed: 2
