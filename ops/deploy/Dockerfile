# From the checkout's root:
#   docker build -f ops/deploy/Dockerfile --build-arg REVISION="$(git describe --always --dirty --abbrev=40)" -t backlot:0.1.0 .

# Only its compiler is taken. The CUDA libraries that run come with libtorch, and the driver from the host.
FROM nvidia/cuda:13.0.0-devel-ubuntu24.04 AS cuda

FROM debian:12-slim AS build
COPY --from=cuda /usr/local/cuda-13.0 /usr/local/cuda
WORKDIR /src
# Apart from the rest, so that a change to the code does not fetch libtorch again.
COPY ops/dev/setup.sh ops/dev/
COPY ops/dev/requirements ops/dev/requirements
RUN ["bash", "-ec", ". ops/dev/setup.sh; install_build_tools; mkdir /wheels; cp -a $TORCH_ROOT $TORCH_ROOT/../nvidia /wheels"]
# A wheel keeps its licence in its dist-info folder, and not beside its libraries.
RUN ["bash", "-ec", ". ops/dev/setup.sh; install_libtorch; cp -a $TORCH_ROOT/../{torch,nvidia_*}-*.dist-info /wheels"]
COPY . .
ARG REVISION=unknown
RUN ops/package -DBACKLOT_CUDA=ON -DBACKLOT_TESTS=OFF "-DBACKLOT_SOURCE_REVISION=$REVISION"

FROM debian:12-slim
COPY --from=build /wheels /usr/lib/backlot
# The slim image drops most of /usr/share/doc, where the package has its third-party notices.
# hadolint ignore=DL3008
RUN --mount=from=build,source=/src/build/packages,target=/packages \
    apt-get update \
    && apt-get install -y --no-install-recommends -o 'Dpkg::Options::=--path-include=/usr/share/doc/backlot/*' \
        ca-certificates curl redis-server /packages/backlot_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/backlot backlot \
    && install -d -o backlot -g backlot -m 700 /videos
ENV BACKLOT_DATA_DIR=/var/lib/backlot HF_HOME=/models NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Where GKE mounts the driver. NVIDIA's container toolkit puts it among the system's libraries.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 10001
EXPOSE 8000
CMD ["backlot-h3", "--host", "0.0.0.0"]
