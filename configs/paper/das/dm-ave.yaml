# DaS Table V, DM-ave: the mean score of an event's 20 segment sentences.
# Published, on true events: METEOR 8.46, CIDEr 24.52.
base: paper/das/dm-best
decoding: {report: all}
