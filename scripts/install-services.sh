#!/bin/sh
# Install Redis, MinIO and docker-compose from conda-forge into the folder $1, unless the servers are on PATH.
command -v redis-server >/dev/null && command -v minio >/dev/null && exit 0
for installer in micromamba conda; do
    command -v $installer >/dev/null || continue
    mkdir -p "$(dirname "$1")"
    $installer create --yes --quiet --prefix "$(cd "$(dirname "$1")" && pwd)/$(basename "$1")" \
        --override-channels --channel conda-forge redis-server minio-server docker-compose && exit 0
done
echo "Redis and MinIO are missing. Put redis-server and minio on PATH, or install micromamba or conda." >&2
