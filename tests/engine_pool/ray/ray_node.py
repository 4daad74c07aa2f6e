"""Runs one real Ray node until its input closes, and prints its address.

It is `ray start` without the API server. That process asks the cloud providers' metadata
addresses where it is, and calls Ray's makers, even with the dashboard and usage statistics off.
"""

import sys

from ray._private.accelerators import get_all_accelerator_resource_names
from ray._private.node import Node
from ray._private.parameter import RayParams

# A dead node refuses each check at once, while a slow one still has 10 s to answer.
_QUICK_TO_NOTICE = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 200}


class NodeWithoutApiServer(Node):
    def start_api_server(self, **_):
        pass


def main(name, ip, cpus, temp_dir, head_address=None):
    parameters = RayParams(
        node_name=name,
        node_ip_address=ip,
        gcs_address=head_address,
        temp_dir=temp_dir,
        num_cpus=int(cpus),
        num_gpus=0,
        # Looking for a TPU can reach a metadata address too.
        resources=dict.fromkeys(get_all_accelerator_resource_names() - {"GPU"}, 0),
        object_store_memory=80 << 20,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        _system_config=_QUICK_TO_NOTICE if ip == "127.0.0.1" and not head_address else None,
    )
    node = NodeWithoutApiServer(parameters, head=not head_address)
    print(node.gcs_address, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
