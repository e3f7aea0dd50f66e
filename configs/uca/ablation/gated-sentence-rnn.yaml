base: uca/ablation/tsrm-cmg
captioner: {exact_switches: false, tsrm: false}
