base: captaincook4d/ablation/tsrm-cmg
captioner: {gate: false, sentence_rnn: false}
