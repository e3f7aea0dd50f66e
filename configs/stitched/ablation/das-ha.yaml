base: stitched/ablation/das-ha-scst
stages: {scst: null}
