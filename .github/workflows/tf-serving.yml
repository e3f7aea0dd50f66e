# Runs the endpoint's contract suite on the official TF Serving image.
name: TF Serving

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      tag:
        description: Tag of the tensorflow/serving image (default in serving/compose.yaml)
        required: false

permissions:
  contents: read

jobs:
  contract:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      MODEL_BASE: ${{ github.workspace }}/demo/model
      TF_SERVING_TAG: ${{ inputs.tag }}
      COMPOSE_FILE: serving/compose.yaml
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install -e ".[dev]"
      - name: Train and export a small model
        run: dvc-tf demo --out demo
      - name: Start TF Serving
        run: |
          docker compose up --build --detach
          timeout 180 sh -c 'until curl -s http://127.0.0.1:8501/v1/models/dvc | grep -q AVAILABLE; do sleep 2; done'
      - name: Contract suite
        env:
          DVC_TF_SERVER_URL: http://127.0.0.1:8501
          DVC_TF_SERVER_GRPC: grpc://127.0.0.1:8500
          DVC_TF_SERVER_MODEL_BASE: ${{ env.MODEL_BASE }}
        run: pytest tests/serving/test_contract.py
      - name: A video through the caption service
        run: |
          curl --fail-with-body --retry 10 --retry-all-errors --data-binary "@$(find demo -name '*.mp4' | head -1)" \
            http://127.0.0.1:8502/v1/models/dvc:caption | grep sentence
      - name: Prometheus metrics
        run: curl --fail --silent http://127.0.0.1:8501/monitoring/prometheus/metrics | grep request_count
      - name: Server log
        if: always()
        run: docker compose logs
