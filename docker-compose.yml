# A cluster on one machine. `make .env IMAGES=/your/folder` writes the secrets; docs/cluster.md has the rest.
name: scenedex

x-scenedex: &scenedex
  build:
    context: .
    args:  # docs/deep.md
      EXTRAS: ${EXTRAS:-}
      TORCH_INDEX: ${TORCH_INDEX:-}
  init: true
  environment:
    SCENEDEX_STORE: s3://scenedex/${COLLECTION:-main}
    SCENEDEX_BROKER: redis://:${REDIS_PASSWORD:?run make .env}@redis:6379/0
    SCENEDEX_TOKEN: ${SCENEDEX_TOKEN:?run make .env}
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_ACCESS_KEY_ID: scenedex
    AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:?run make .env}
  volumes:
    - ${IMAGES:?run make .env IMAGES=/your/folder}:/images:ro
    - cache:/home/scenedex/.cache
  depends_on:
    redis: {condition: service_healthy}
    init: {condition: service_completed_successfully}

x-worker: &worker
  <<: *scenedex
  restart: unless-stopped
  healthcheck:
    test: [CMD, scenedex, worker, --check]
    interval: 30s
    timeout: 20s
    start_period: 60s

services:
  redis:
    image: redis:8
    # Redis holds nothing that cannot be lost, so it saves nothing.
    command: [redis-server, --bind, 0.0.0.0, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?run make .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make .env}
    ports: ["127.0.0.1:6379:6379"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s

  minio:
    image: ${MINIO_IMAGE:-pgsty/silo:RELEASE.2026-11-12T00-00-00Z}
    command: [server, /data, --address, "0.0.0.0:9000", --quiet]
    environment:
      MINIO_ROOT_USER: scenedex
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?run make .env}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["store:/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, curl, -fs, "http://127.0.0.1:9000/minio/health/ready"]
      interval: 5s

  init:
    <<: *scenedex
    command: [scenedex, init]
    restart: on-failure
    depends_on:
      minio: {condition: service_started}

  ingest:
    <<: *worker
    command: [scenedex, worker, --queues, ingest, --concurrency, "${INGEST_SLOTS:-2}"]

  reduce:
    <<: *worker
    command: [scenedex, worker, --queues, reduce, --concurrency, "${REDUCE_SLOTS:-2}"]

  query:
    <<: *worker
    command: [scenedex, worker, --queues, query, --concurrency, "${QUERY_SLOTS:-1}"]

  web:
    <<: *scenedex
    command: [scenedex, serve, --host, 0.0.0.0, --port, "8000", --root, /images]
    ports: ["127.0.0.1:8000:8000"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      start_period: 60s

volumes:
  store:
  cache:
