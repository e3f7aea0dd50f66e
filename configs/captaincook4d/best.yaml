# CaptainCook4D: long videos with a feature row each second, and few distinct sentences.
base: small-data
features: {stride: 4}
