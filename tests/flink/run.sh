#!/bin/sh
# Compares Flink's records and division with the local runner's. Needs Java 11 or later, and Maven.
# PYTHON has dvc-tf installed. FLINK_JOB_SERVER_JAR names a jar that is already there.
set -eu
cd "$(dirname "$0")/../.."
python=${PYTHON:-python}
flink=${FLINK_VERSION:-1.20}
jar=${FLINK_JOB_SERVER_JAR:-}

if [ -z "$jar" ]; then
  beam=$("$python" -c 'from importlib.metadata import version; print(version("apache-beam"))')
  artifact=beam-runners-flink-$flink-job-server
  jar=$PWD/build/flink/$artifact-$beam.jar
  [ -f "$jar" ] || mvn -q -B dependency:copy "-Dartifact=org.apache.beam:$artifact:$beam" \
    "-DoutputDirectory=$PWD/build/flink" || {
    echo "Maven could not fetch org.apache.beam:$artifact:$beam, so nothing ran on Flink." >&2
    exit 3
  }
fi

exec sh tests/flink/loopback.sh "$python" -m tests.flink.compare --runner=FlinkRunner \
  "--flink_version=$flink" "--flink_job_server_jar=$jar" --environment_type=LOOPBACK --parallelism=2
