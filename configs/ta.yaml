# DaS's temporal-attention baseline: its decoder alone, with no segment sentences.
base: das
segment_captioner: null
captioner: {name: ta}
stages: {segment_captioner: null, division: null, scst: null}
