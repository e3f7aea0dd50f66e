# The report's Table 2, "+SCST", on TSN features with a row every half second.
# Published, on true events: METEOR 14.18. On found events: METEOR 9.71.
base: tsrm-cmg
features: {stride: 2}
stages: {scst: {reward: {METEOR: 1}}}
