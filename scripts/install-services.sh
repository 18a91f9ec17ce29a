#!/bin/sh
# Install what the tests run into the folder $1: Redis, MinIO, docker-compose and Firefox from conda-forge, unless they
# are on PATH, and axe-core from npm.
mkdir -p "$(dirname "$1")"
folder=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")

missing=
for pair in redis-server:redis-server minio:minio-server docker-compose:docker-compose "geckodriver:geckodriver firefox"; do
    command -v "${pair%%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
if [ -n "$missing" ]; then
    action=create
    [ -d "$folder/conda-meta" ] && action=install
    installer=$(command -v micromamba || command -v conda) &&
        "$installer" $action --yes --quiet --prefix "$folder" --override-channels --channel conda-forge $missing ||
        echo "Missing:$missing. Put them on PATH, or install micromamba or conda. Their tests are skipped." >&2
fi

[ -d "$folder/node_modules/axe-core" ] ||
    npm install --silent --no-save --no-package-lock --no-audit --no-fund --prefix "$folder" axe-core@4.14.2 ||
    echo "axe-core is missing. It needs npm. Its tests are skipped." >&2
