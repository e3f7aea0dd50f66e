# The report's Table 1, row 2.
base: paper/tsrm/plain
captioner: {tsrm: true}
