base: uca/ablation/tsrm-cmg
captioner: {tsrm: false}
