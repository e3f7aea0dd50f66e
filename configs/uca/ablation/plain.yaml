base: uca/ablation/tsrm-cmg
captioner: {tsrm: false, gate: false, sentence_rnn: false}
stages: {captioner: {batch_size: 96}} # Its examples are events, and 16 videos hold about 96.
