# The sidecar, without torch. docs/guide/deploy.md says how to build and run it.
# scripts/replay-image reads this file, and carries out the steps of the last target.

FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/nccr/bin:$PATH

FROM base AS source
ENV PIP_CONSTRAINT=/src/constraints.txt \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/nccr
WORKDIR /src
COPY . .

FROM source AS build-cuda
# onnxruntime-gpu is built for CUDA 13.0 and cuDNN 9, and loads them from these wheels. Left to
# itself pip would take a later CUDA, whose run-time compiler can need a later driver.
RUN pip install . "onnxruntime-gpu[cuda,cudnn]" \
    nvidia-cublas==13.1.1.3 \
    nvidia-cuda-nvrtc==13.0.88 \
    nvidia-cuda-runtime==13.0.96 \
    nvidia-cudnn-cu13==9.20.0.48 \
    nvidia-cufft==12.0.0.61 \
    nvidia-curand==10.4.0.35 \
    nvidia-nvjitlink==13.0.88

FROM source AS build-cpu
# The two runtimes overwrite each other's files. Changing the requirement before the install means
# that the large one is never fetched, and that nccr's metadata names what is really there.
RUN sed -i 's/"onnxruntime-gpu/"onnxruntime/' pyproject.toml \
    && pip install .

FROM base AS runtime
# A bundle is a secret, so it is mounted and never copied in. Nothing here belongs to this user:
# any other uid will do, such as that of the bundle's owner.
USER 10001:10001
# Other containers can reach the gRPC port, so it needs a token. The metrics stay on loopback.
ENV NCCR_BUNDLES=/bundles/model.nccr \
    NCCR_HOST=0.0.0.0 \
    NCCR_JSON=1 \
    NCCR_TOKEN_FILE=/bundles/tokens
EXPOSE 8001 8002
# The metrics port needs neither a certificate nor the token, and http.client ignores proxies.
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s CMD ["python", "-c", "\
import http.client, os, sys; \
port = int(os.environ.get('NCCR_METRICS_PORT', 8002)); \
sidecar = http.client.HTTPConnection('127.0.0.1', port, timeout=4); \
sidecar.request('GET', '/healthz'); \
sys.exit(sidecar.getresponse().status != 200)"]
ENTRYPOINT ["nccr"]
CMD ["serve"]

FROM runtime AS cuda
COPY --chown=0:0 --from=build-cuda /opt/nccr /opt/nccr
ENV NCCR_DEVICE=cuda \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime AS cpu
COPY --chown=0:0 --from=build-cpu /opt/nccr /opt/nccr
