# An autoscaling cluster on AWS. docs/clusters.md has the steps.
# Fill in the two values marked REPLACE. No secret belongs here: the nodes reach S3 through their roles.
cluster_name: rayem
max_workers: 20
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: us-west-2
  # Ray would keep idle on-demand nodes stopped, and their disks would go on costing.
  cache_stopped_nodes: false
  # Ray's own security group opens port 22 and nothing else, so the dashboard and MLflow need a tunnel.
auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # No CPU to offer: it runs the driver, MLflow and the autoscaler, and no training or scoring.
    resources: {CPU: 0, GPU: 0}
    max_workers: 0
    node_config:
      InstanceType: m7i.2xlarge
      # Ray's default image is Ubuntu 18.04, which is too old for torch.
      ImageId: &image ami-REPLACE
      IamInstanceProfile: {Name: rayem-head}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3}
  cpu:
    resources: {CPU: 16, GPU: 0}
    min_workers: 0
    max_workers: 16
    node_config:
      InstanceType: m7i.4xlarge
      ImageId: *image
      IamInstanceProfile: {Name: rayem-worker}
      BlockDeviceMappings: *disk
  gpu:
    resources: {CPU: 48, GPU: 4}
    min_workers: 0
    max_workers: 4
    node_config:
      InstanceType: g6.12xlarge
      ImageId: *image
      IamInstanceProfile: {Name: rayem-worker}
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk

# Run `ray up` from the root of the checkout. Every node installs this copy of rayem.
file_mounts:
  ~/src/rayem: .
rsync_exclude: [.git, .venv, .tools, .env, runs]

# Ray's defaults would install a nightly Ray, and open the dashboard on every interface.
setup_commands:
  - test -x ~/.local/bin/uv || pip install --user --break-system-packages uv==0.13.15
  - test -d ~/venv || ~/.local/bin/uv venv --python 3.11 ~/venv
  - grep -q venv/bin ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH' >> ~/.bashrc
  - ~/.local/bin/uv pip install --python ~/venv --requirement ~/src/rayem/deploy/requirements.txt
  - ~/.local/bin/uv pip install --python ~/venv --no-deps --reinstall ~/src/rayem
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    curl --silent --fail http://127.0.0.1:5000/health ||
    (MLFLOW_DISABLE_TELEMETRY=true MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false setsid mlflow server
    --host 127.0.0.1 --port 5000 --workers 1 --backend-store-uri sqlite:///$HOME/mlflow.db
    --artifacts-destination s3://REPLACE/mlflow > ~/mlflow.log 2>&1 < /dev/null &)
  # A job without --working-dir runs where `ray start` ran, and in its environment.
  - >-
    ulimit -n 65536; cd ~/src/rayem; export MLFLOW_TRACKING_URI=http://127.0.0.1:5000;
    ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  # Polars would start a thread per core in each one-core worker.
  - ulimit -n 65536; export POLARS_MAX_THREADS=1; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
