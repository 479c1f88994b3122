"""A sweep's time and memory, beside those of only starting Ray and MLflow.

python -m jobs.perf.sweep [SWEEP FLAGS]
"""

import sys
import tempfile

from jobs.perf.measuring import measure, rayem

with tempfile.TemporaryDirectory() as folder:
    start = f"import mlflow, ray; mlflow.MlflowClient('sqlite:///{folder}/bare.db').search_experiments()"
    print("Start-up alone:", measure(sys.executable, "-c", f"{start}; ray.init('local', include_dashboard=False)"))
    for title in ("The sweep:", "The same command again:"):
        print(title, rayem("sweep", *sys.argv[1:], "--out", f"{folder}/run"))
