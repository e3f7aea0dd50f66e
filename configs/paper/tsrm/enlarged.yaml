# The report's Table 2, "+ Larger train. set": SCST also sees 80% of the validation videos.
# Published, on true events: METEOR 14.64. On found events: METEOR 10.26.
base: paper/tsrm/scst
data: {enlarge: 0.8}
stages: {proposer: {enlarged: false}, selector: {enlarged: false}, captioner: {enlarged: false}}
