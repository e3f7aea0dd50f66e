# The report's Table 2, "+SCST", on TSN features with a row every half second.
base: tsrm-cmg
features: {stride: 2}
stages: {scst: {reward: {METEOR: 1}}}
