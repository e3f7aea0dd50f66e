base: uca/ablation/tsrm-cmg
captioner: {gate: false, sentence_rnn: false}
