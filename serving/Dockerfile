# TF Serving with this folder's configuration. Mount MODEL_BASE at /models/dvc, as compose.yaml does.
ARG TF_SERVING_TAG=2.20.0
FROM tensorflow/serving:${TF_SERVING_TAG}

COPY models.config batching.config monitoring.config /etc/tf-serving/
EXPOSE 8500 8501

# The binary itself, not the image's shell script, so that `docker stop` reaches it.
# Batching is off unless its flags are added: batching.config says why.
ENTRYPOINT ["tensorflow_model_server", \
  "--port=8500", \
  "--rest_api_port=8501", \
  "--rest_api_timeout_in_ms=120000", \
  "--model_config_file=/etc/tf-serving/models.config", \
  "--monitoring_config_file=/etc/tf-serving/monitoring.config", \
  "--enable_profiler=false"]
