# CaptainCook4D: long videos with a feature row each second, and few distinct sentences.
base: small-data
features: {stride: 4}
ranking: {sentence_score: false}
stages:
  proposer: {validate_every: 4, keep: last} # A few validation videos would choose an epoch by luck.
  captioner: {epochs: 8, keep: last, patience: null}
