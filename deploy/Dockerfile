# For KubeRay. From the root of the checkout: docker build --file deploy/Dockerfile --tag REGISTRY/rayem:0.2.0 .
FROM python:3.11-slim-bookworm
# KubeRay's probes call wget, LightGBM needs OpenMP, and torch's Triton compiles its GPU launchers with a C compiler.
RUN apt-get update && apt-get install --yes --no-install-recommends wget libgomp1 gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /rayem
COPY deploy/requirements.txt .
RUN pip install --no-cache-dir --requirement requirements.txt
COPY pyproject.toml README.md ./
COPY rayem rayem
COPY jobs jobs
COPY deploy deploy
RUN pip install --no-cache-dir --no-deps .
