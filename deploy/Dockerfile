# For KubeRay. From the root of the checkout: docker build --file deploy/Dockerfile --tag REGISTRY/rayem:0.1.0 .
FROM python:3.11-slim-bookworm
# KubeRay's probes call wget, and LightGBM needs OpenMP.
RUN apt-get update && apt-get install --yes --no-install-recommends wget libgomp1 && rm -rf /var/lib/apt/lists/*
WORKDIR /rayem
COPY deploy/requirements.txt .
RUN pip install --no-cache-dir --requirement requirements.txt
COPY pyproject.toml README.md ./
COPY rayem rayem
COPY jobs jobs
COPY deploy deploy
RUN pip install --no-cache-dir --no-deps .
