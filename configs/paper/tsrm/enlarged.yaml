# The report's Table 2, "+ Larger train. set": SCST also sees 80% of the validation videos.
base: paper/tsrm/scst
data: {enlarge: 0.8}
stages: {proposer: {enlarged: false}, selector: {enlarged: false}, captioner: {enlarged: false}}
