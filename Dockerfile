FROM python:3.14-slim

# Build with EXTRAS=[deep-lite] for the default deep model, or EXTRAS=[deep] for any.
ARG EXTRAS=""
# The address of PyTorch's index of CPU builds, which keeps CUDA's libraries out of [deep].
ARG TORCH_INDEX=""
RUN if [ -n "$TORCH_INDEX" ]; then pip install --no-cache-dir --index-url "$TORCH_INDEX" torch; fi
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
