# DaS Table V, TA.
# Published, on true events: METEOR 9.14, CIDEr 29.60.
base: paper/das/ha
segment_captioner: null
captioner: {name: ta}
stages: {segment_captioner: null, division: null}
