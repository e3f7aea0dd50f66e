# DaS Table V, DM-ave: the mean score of an event's 20 segment sentences.
base: paper/das/dm-best
decoding: {report: all}
