# TF Serving with this folder's configuration. Mount MODEL_BASE at /models/dvc, as compose.yaml does.
ARG TF_SERVING_TAG=2.20.0
FROM tensorflow/serving:${TF_SERVING_TAG}

COPY models.config batching.config monitoring.config /etc/tf-serving/
EXPOSE 8500 8501

# The binary replaces the shell, so that `docker stop` reaches it.
# Batching is off unless BATCHING turns it on: batching.config says why.
ENTRYPOINT ["sh", "-c", "case $(echo $BATCHING | tr A-Z a-z) in \
    1|true|yes|on) exec $0 \"$@\" --enable_batching=true --batching_parameters_file=/etc/tf-serving/batching.config;; \
    ''|0|false|no|off) exec $0 \"$@\";; \
    *) echo BATCHING must be 1 or 0, not $BATCHING >&2; exit 2;; \
  esac", \
  "tensorflow_model_server", \
  "--port=8500", \
  "--rest_api_port=8501", \
  "--rest_api_timeout_in_ms=120000", \
  "--model_config_file=/etc/tf-serving/models.config", \
  "--monitoring_config_file=/etc/tf-serving/monitoring.config", \
  "--enable_profiler=false"]
