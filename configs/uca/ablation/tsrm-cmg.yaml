base: uca/ablation/ta
captioner: {name: tsrm_cmg, heads: 4, dropout: 0.2}
stages: {captioner: {batch_size: 16, bucket: 60}}
