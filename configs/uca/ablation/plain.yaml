base: uca/ablation/tsrm-cmg
captioner: {exact_switches: false, tsrm: false, gate: false, sentence_rnn: false}
stages: {captioner: {batch_size: 32, bucket: 8}} # Its examples are events.
