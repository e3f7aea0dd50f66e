base: captaincook4d/ablation/tsrm-cmg
captioner: {tsrm: false, gate: false, sentence_rnn: false}
stages: {captioner: {batch_size: 48}} # Its examples are events, of which 4 videos hold about 48.
