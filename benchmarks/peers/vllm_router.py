"""vLLM's router: a proxy in Rust that guards nothing."""

from contextlib import AbstractContextManager

from benchmarks.checks import Guard
from benchmarks.peers.peer import Peer, installed, version_of
from benchmarks.rig import Rig
from benchmarks.servers import Server, free_ports, serving
from benchmarks.workloads import WORKLOADS


def _serving(rig: Rig) -> AbstractContextManager[Server]:
    program, (metrics_port,) = installed("vllm-router/bin/vllm-router"), free_ports(1)
    options = ["--worker-urls", rig.mock.url, "--policy", "round_robin", "--log-level", "error"]
    return serving(
        f"vllm-router {version_of('vllm-router', program)}",
        [program, *options, "--port", "{port}", "--prometheus-port", str(metrics_port)],
        env={"TOKIO_WORKER_THREADS": "1"},
        folder=rig.folder,
    )


VLLM_ROUTER = Peer(_serving, dict.fromkeys(WORKLOADS, Guard.NONE))
