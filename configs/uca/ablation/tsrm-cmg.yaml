base: uca/ablation/ta
captioner: {name: tsrm_cmg, heads: 4, dropout: 0.2}
stages: {captioner: {batch_size: 5, bucket: 24}} # 5 videos hold about as many events as a batch of DaS.
