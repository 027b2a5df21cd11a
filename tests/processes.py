"""Starts and kills `tests.survivor`. Run as a module, it does so for two workers."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).absolute().parents[1]
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def start(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, "-m", "tests.survivor", *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        stdout=subprocess.DEVNULL,
    )


def wait_for_checkpoint(process, run, after_step):
    """Returns the newest step, once it is past `after_step`."""
    while process.poll() is None:
        states = sorted(Path(run, "checkpoints").glob("step_*.npz"), reverse=True)
        if states and (step := int(states[0].stem[5:])) > after_step:
            return step
        time.sleep(0.002)
    raise AssertionError(f"The process ended with status {process.returncode}.")


def kill_and_resume_two_workers(num_steps):
    def workers(port):
        cluster = {"worker": [f"127.0.0.1:{port + index}" for index in (0, 1)]}
        tasks = [{"cluster": cluster, "task": {"type": "worker", "index": i}} for i in (0, 1)]
        return [
            start("multi_worker", num_steps, f"worker{i}", "vae_zoo", TF_CONFIG=json.dumps(task))
            for i, task in enumerate(tasks)
        ]

    first = workers(20000)
    try:
        wait_for_checkpoint(first[0], "vae_zoo", 0)
    finally:
        for worker in first:
            worker.kill()
            worker.wait()
    second = workers(20010)
    try:
        sys.exit(any(worker.wait(400) for worker in second))
    finally:
        for worker in second:
            worker.kill()


if __name__ == "__main__":
    # In a new network namespace, even loopback starts out down.
    fcntl.ioctl(socket.socket(), _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    kill_and_resume_two_workers(sys.argv[1])
