# The report's Table 2, "Cross-entropy", and the last row of its Table 1.
base: paper/tsrm/scst
stages: {scst: null}
