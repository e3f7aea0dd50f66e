# The report's Table 2, "Cross-entropy", and the last row of its Table 1.
# Published, on true events: METEOR 11.49, CIDEr 49.34, BLEU-4 2.85. On found events: METEOR 7.65.
base: paper/tsrm/scst
stages: {scst: null}
