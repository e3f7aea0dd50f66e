base: captaincook4d/ablation/tsrm-cmg
captioner: {tsrm: false, gate: false}
