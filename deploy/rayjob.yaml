# One sweep on Kubernetes, by KubeRay 1.6.0 or later. docs/clusters.md has the steps. Fill in each REPLACE.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: rayem-sweep
spec:
  entrypoint: >-
    python jobs/sweep.py deploy/rayjob-nodes.yaml --data s3://REPLACE/records.parquet --matchers boosted,cross-encoder
    --out s3://REPLACE/runs/first --tracking-uri http://mlflow:5000
  shutdownAfterJobFinishes: true
  # The same command resumes, so a second cluster finishes what a lost head began. Paid answers and spending are
  # kept under --out, so a retry pays for no answer twice, and asks nothing for a trial that reached its budget.
  backoffLimit: 2
  rayClusterSpec:
    rayVersion: "2.61.0"
    # Ray refuses to start without a token. KubeRay makes one, and gives it to every container and to the submitter.
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 300}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          # A service account that may read and write the bucket.
          serviceAccountName: rayem
          containers:
            - name: head
              image: &image REPLACE/rayem:0.2.0
              # For a private or gated model: kubectl create secret generic rayem-hub --from-literal=HF_TOKEN=...
              # RAYEM_TRUSTED_MODELS goes there too, since every node needs it.
              # For a language model: kubectl create secret generic rayem-keys --from-literal=OPENAI_API_KEY=...
              envFrom:
                - &hub {secretRef: {name: rayem-hub, optional: true}}
                - {secretRef: {name: rayem-keys, optional: true}}
              resources:
                limits: {cpu: "4", memory: 32Gi}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 16
        rayStartParams: {num-cpus: "15"}
        template:
          spec:
            serviceAccountName: rayem
            containers:
              - name: worker
                image: *image
                env: &env [{name: POLARS_MAX_THREADS, value: "1"}]
                envFrom: [*hub]
                resources:
                  limits: {cpu: "15", memory: 56Gi}
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {num-cpus: "46", num-gpus: "4"}
        template:
          spec:
            serviceAccountName: rayem
            tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
            containers:
              - name: worker
                image: *image
                env: *env
                envFrom: [*hub]
                resources:
                  limits: {cpu: "46", memory: 170Gi, nvidia.com/gpu: "4"}
