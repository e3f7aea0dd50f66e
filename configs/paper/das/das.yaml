# DaS Tables I, II and V, "DaS (Ours)", on ActivityNet's C3D features, which have a row every 8 frames.
# Published, on true events: METEOR 10.71, CIDEr 31.41, BLEU-4 1.64.
# Published, on found events (2017 script): METEOR 10.33, CIDEr 12.93, BLEU-4 2.09.
base: das
features: {stride: 2, proposer_stride: 4} # Segments of 16 frames; Bi-SST steps of 64.
selector: {count: 100, nms: 1.0}
ranking: {merge_tiou: 1.0}
stages: {scst: {reward: {METEOR: 1}}}
