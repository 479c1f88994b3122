# Source this to keep Ray, MLflow and the Hugging Face client from reporting usage, and Ray's ports on loopback.
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0
export MLFLOW_DISABLE_TELEMETRY=true DO_NOT_TRACK=true MLFLOW_MODEL_CATALOG_URI=
export HF_HUB_DISABLE_TELEMETRY=1 ORT_DISABLE_TELEMETRY=1 AWS_EC2_METADATA_DISABLED=true

# A Ray head asks the clouds' metadata addresses where it runs, unless this file tells it.
[ -e "$HOME/ray_bootstrap_config.yaml" ] || echo 'provider: {type: local}' > "$HOME/ray_bootstrap_config.yaml"
