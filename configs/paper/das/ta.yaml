# DaS Table V, TA.
base: paper/das/ha
segment_captioner: null
captioner: {name: ta}
stages: {segment_captioner: null, division: null}
