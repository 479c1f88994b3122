# An MLflow server that outlives jobs, at http://mlflow:5000 within its namespace. Fill in each REPLACE.
apiVersion: v1
kind: Service
metadata:
  name: mlflow
spec:
  selector: {app: mlflow}
  ports: [{port: 5000}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mlflow
spec:
  serviceName: mlflow
  selector:
    matchLabels: {app: mlflow}
  template:
    metadata:
      labels: {app: mlflow}
    spec:
      serviceAccountName: rayem
      # Kubernetes would set MLFLOW_PORT to the service's address, which MLflow reads as its own setting.
      enableServiceLinks: false
      containers:
        - name: mlflow
          image: REPLACE/rayem:0.2.0
          command: [mlflow, server]
          args:
            - --host=0.0.0.0
            - --workers=1
            - --backend-store-uri=sqlite:////data/mlflow.db
            - --artifacts-destination=s3://REPLACE/mlflow
            # MLflow answers 403 to any other name. The last two are for `kubectl port-forward`.
            - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
          env:
            - {name: MLFLOW_DISABLE_TELEMETRY, value: "true"}
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
