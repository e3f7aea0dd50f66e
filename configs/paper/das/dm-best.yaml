# DaS Table V, DM-best: the most confident of an event's 20 segment sentences.
base: paper/das/ta
captioner: {name: show_and_tell}
decoding: {segments: 20}
stages: {summarizer: {learning_rate: 5.0e-4}}
