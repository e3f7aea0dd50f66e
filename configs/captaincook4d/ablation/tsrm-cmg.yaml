base: captaincook4d/ablation/tsrm-cmg-scst
stages: {scst: null}
