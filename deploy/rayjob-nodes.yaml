# What the worker groups of rayjob.yaml can grow to. On Kubernetes a job cannot read that from the autoscaler.
resources:
  nodes:
    - {count: 16, cpus: 15}
    - {count: 4, cpus: 46, gpus: 4}
