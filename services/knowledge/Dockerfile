# Build from the repository's root. BASE_IMAGE needs python3 (3.14) with venv, and CA certificates.
ARG BASE_IMAGE=python:3.14-slim-trixie

FROM ${BASE_IMAGE} AS build
WORKDIR /build
COPY requirements.lock ./
COPY services services
RUN mkdir -p wheelhouse/common wheelhouse/torch
RUN --mount=source=wheelhouse/common,target=wheelhouse/common sh services/install.sh uv

FROM build AS package
COPY LICENSE README.md pyproject.toml ./
COPY src src
RUN --mount=source=wheelhouse/common,target=wheelhouse/common sh services/install.sh package

FROM ${BASE_IMAGE}
RUN install -d -o 10001 -g 10001 /data /cache /models
# Install directly into the final image, which avoids copying the environment between stages.
RUN --mount=from=build,source=/build,target=/build \
    --mount=source=wheelhouse/common,target=/build/wheelhouse/common \
    cd /build && sh services/install.sh dependencies knowledge
COPY --from=package /opt/fedbridge /opt/fedbridge
ENV PATH=/opt/fedbridge/bin:/opt/venv/bin:$PATH PYTHONPATH=/opt/fedbridge PYTHONUNBUFFERED=1 \
    USER=fedbridge HOME=/tmp XDG_CACHE_HOME=/cache \
    FEDBRIDGE_HOME=/data FEDBRIDGE_HOST=0.0.0.0 FEDBRIDGE_PORT=8703
USER 10001:10001
EXPOSE 8703
HEALTHCHECK --interval=10s --timeout=10s --start-period=30m CMD ["python", "-m", "fedbridge.probe"]
CMD ["fedbridge", "knowledge", "run"]
