"""A one-CPU node that joins the head at the given address. `ray start` refuses to where Ray is kept to loopback."""

import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

if __name__ == "__main__":
    ports = dict.fromkeys(("min_worker_port", "max_worker_port", "dashboard_agent_listen_port"), 0)
    # The nodes share one folder of logs, which the head's monitor reads.
    small = {"num_cpus": 1, "object_store_memory": 200_000_000, "include_log_monitor": False}
    node = Node(RayParams(gcs_address=sys.argv[1], **small, **ports), head=False)
    print("Ray runtime started", flush=True)
    signal.pause()
