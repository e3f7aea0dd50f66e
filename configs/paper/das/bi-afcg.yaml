# DaS Table II, the Bi-AFCG baseline: it captions 1,000 proposals and keeps 100.
# Published, on found events (2017 script): METEOR 9.60, CIDEr 12.68, BLEU-4 2.30.
base: bi-afcg
features: {stride: 8}
selector: {count: 1000, nms: 1.0}
ranking: {keep: 100, merge_tiou: 1.0}
