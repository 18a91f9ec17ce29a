FROM python:3.14-slim

# Build with EXTRAS=[deep] for deep features.
ARG EXTRAS=""
COPY pyproject.toml README.md LICENSE /source/
COPY storage /source/storage
COPY workers /source/workers
COPY orchestrator /source/orchestrator
RUN pip install --no-cache-dir "/source${EXTRAS}" \
    && useradd --create-home --uid 1000 scenedex \
    && install -d -o scenedex /home/scenedex/.cache

USER scenedex
WORKDIR /home/scenedex
CMD ["scenedex", "--help"]
