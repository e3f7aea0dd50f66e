# dvc-tf itself, to take videos in front of TF Serving. The build's context is a checkout of the project.
FROM python:3.11-slim

WORKDIR /source
COPY pyproject.toml setup.py constraints.txt MANIFEST.in README.md LICENSE ./
COPY dvc_tf dvc_tf
COPY beam_jobs beam_jobs
COPY configs configs
COPY serving serving
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && useradd --create-home dvc && install -d -o dvc /home/dvc/.cache

USER dvc
WORKDIR /home/dvc
EXPOSE 8502
ENTRYPOINT ["dvc-tf", "serve", "--host=0.0.0.0", "--port=8502"]
