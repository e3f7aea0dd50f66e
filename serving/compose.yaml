# MODEL_BASE=$PWD/model docker compose -f serving/compose.yaml up --build
name: dvc-tf
services:
  tf-serving:
    build:
      context: .
      args:
        TF_SERVING_TAG: ${TF_SERVING_TAG:-2.20.0}
    # TF Serving has no login, so its ports are published to this machine only.
    ports:
      - "127.0.0.1:${GRPC_PORT:-8500}:8500"
      - "127.0.0.1:${REST_PORT:-8501}:8501"
    volumes:
      - type: bind
        source: ${MODEL_BASE:?set it to the absolute path of the folder that dvc-tf export wrote}
        target: /models/dvc
        read_only: true
    init: true
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
