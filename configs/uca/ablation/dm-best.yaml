base: uca/ablation/ta
captioner: {name: show_and_tell, dropout: 0.2}
decoding: {segments: 10}
