"""Network namespaces joined by a bridge, as machines are by a switch. None has a route out."""

import secrets
import shutil
import subprocess

import pytest


def _ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True)


class Network:
    def __init__(self):
        self._prefix = f"arena-{secrets.token_hex(4)}"
        self._namespaces = []

    def __enter__(self):
        if not shutil.which("ip"):
            pytest.skip("network namespaces need Linux and iproute2")
        try:
            self._switch = self._add_namespace("switch")
            _ip("-n", self._switch, "link", "add", "bridge0", "up", "type", "bridge")
        except subprocess.CalledProcessError as error:
            self.__exit__()
            pytest.skip(f"cannot make a network namespace: {error.stderr.strip()}")
        return self

    def __exit__(self, *_):
        for namespace in self._namespaces:
            _ip("netns", "delete", namespace)

    def add_machine(self, name):
        """Return its IP address, and the words that run a command on it."""
        namespace = self._add_namespace(name)
        address = f"10.77.0.{len(self._namespaces)}"
        peer = ["peer", "name", "eth0", "netns", namespace]
        _ip("-n", self._switch, "link", "add", f"to-{name}", "type", "veth", *peer)
        _ip("-n", self._switch, "link", "set", f"to-{name}", "master", "bridge0", "up")
        _ip("-n", namespace, "address", "add", f"{address}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            _ip("-n", namespace, "link", "set", device, "up")
        return address, ["ip", "netns", "exec", namespace]

    def cut_off(self, name):
        """Its packets vanish, and neither end is told."""
        _ip("-n", self._switch, "link", "set", f"to-{name}", "nomaster")

    def _add_namespace(self, name):
        _ip("netns", "add", namespace := f"{self._prefix}-{name}")
        self._namespaces.append(namespace)
        return namespace
