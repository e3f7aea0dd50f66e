# The report's Table 1, row 2.
# Published, on true events: METEOR 11.16, CIDEr 49.15, BLEU-4 2.73.
base: paper/tsrm/plain
captioner: {tsrm: true}
