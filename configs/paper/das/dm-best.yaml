# DaS Table V, DM-best: the most confident of an event's 20 segment sentences.
# Published, on true events: METEOR 9.07, CIDEr 28.91.
base: paper/das/ta
captioner: {name: show_and_tell}
decoding: {segments: 20}
stages: {summarizer: {learning_rate: 5.0e-4}}
