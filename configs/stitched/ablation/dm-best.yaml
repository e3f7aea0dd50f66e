base: stitched/ablation/ta
captioner: {name: show_and_tell, dropout: 0.3}
decoding: {segments: 4}
