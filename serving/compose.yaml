# MODEL_BASE=$PWD/model docker compose -f serving/compose.yaml up --build
name: dvc-tf
services:
  tf-serving:
    build:
      context: .
      args:
        TF_SERVING_TAG: ${TF_SERVING_TAG:-2.20.0}
    environment:
      BATCHING: ${BATCHING:-0}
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

  # curl --data-binary @clip.mp4 http://127.0.0.1:8502/v1/models/dvc:caption
  caption:
    build:
      context: ${DVC_TF_SOURCE:-..}
      dockerfile: serving/caption.Dockerfile
    command: ["--server=http://tf-serving:8501"]
    depends_on: [tf-serving]
    ports:
      - "127.0.0.1:${CAPTION_PORT:-8502}:8502"
    volumes:
      - encoders:/home/dvc/.cache
    init: true
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

volumes:
  encoders:
