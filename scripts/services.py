"""Real servers and workers as child processes, for the tests, the benchmarks and `make cluster`."""

import os
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import redis

SCENEDEX = str(Path(sys.executable).with_name("scenedex"))


def free_port():
    """A port below the range that outgoing connections use, so that a server can restart on it."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", 12000 + secrets.randbelow(20000)))
            return probe.getsockname()[1]


def wait_until(condition, seconds=180, pause=0.02):
    deadline = time.monotonic() + seconds
    while True:
        with suppress(OSError, redis.RedisError):
            if result := condition():
                return result
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(pause)


class Service:
    """A command in its own process group, with its output in `log`. A `with` block starts it and kills it."""

    def __init__(self, command, log, env=None):
        self.command, self.log, self.env = list(map(str, command)), Path(log), env or {}
        self.process = None

    def start(self):
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=os.environ | self.env, start_new_session=True
            )
        wait_until(lambda: self.process.poll() is not None or self.is_ready())
        if self.process.poll():
            raise RuntimeError(f"{self.command[0]} ended: {self.output[-2000:]}")
        return self

    def is_ready(self):
        return True

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def kill(self):
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Redis(Service):
    """With `tls`, a (certificate, key) pair of files, `tls_url` serves TLS too. `options` go to the server."""

    def __init__(self, folder, host="127.0.0.1", *, tls=None, options=()):
        port, self.password = free_port(), secrets.token_hex(8)
        self.url = f"redis://:{self.password}@{host}:{port}/0"
        self.client = redis.Redis.from_url(self.url, retry=None)
        options = ["--bind", host, "--port", port, "--save", "", "--requirepass", self.password, *options]
        if tls:
            tls_port = free_port()
            self.tls_url = f"rediss://:{self.password}@{host}:{tls_port}/0"
            options += ["--tls-port", tls_port, "--tls-cert-file", tls[0], "--tls-key-file", tls[1]]
            options += ["--tls-ca-cert-file", tls[0]]
        super().__init__(["redis-server", *options], folder / "redis.log")

    def is_ready(self):
        return self.client.ping()


class Minio(Service):
    """With `tls`, a (certificate, key) pair of files, it serves HTTPS. With `region`, it refuses any other."""

    def __init__(self, folder, host="127.0.0.1", *, tls=None, region=None):
        address, secret = f"{host}:{free_port()}", secrets.token_hex(8)
        self.access = {
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ACCESS_KEY_ID": "scenedex",
            "AWS_SECRET_ACCESS_KEY": secret,
        }
        env = {"MINIO_ROOT_USER": "scenedex", "MINIO_ROOT_PASSWORD": secret}
        command = ["minio", "server", folder / "minio", "--address", address, "--quiet"]
        if region:
            env["MINIO_SITE_REGION"] = region
        if tls:
            (folder / "certs").mkdir(parents=True, exist_ok=True)
            shutil.copy(tls[0], folder / "certs/public.crt")
            shutil.copy(tls[1], folder / "certs/private.key")
            command += ["--certs-dir", folder / "certs"]
            self.access |= {"AWS_ENDPOINT_URL": f"https://{address}", "AWS_CA_BUNDLE": str(tls[0])}
        super().__init__(command, folder / "minio.log", env | {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"})

    def is_ready(self):
        return answers(self.access["AWS_ENDPOINT_URL"] + "/minio/health/cluster", self.access.get("AWS_CA_BUNDLE"))


class Worker(Service):
    def __init__(self, log, broker, *options, env=None):
        super().__init__([SCENEDEX, "worker", *options], log, {"SCENEDEX_BROKER": broker} | (env or {}))

    def is_ready(self):
        return "worker started" in self.output


class Server(Service):
    def __init__(self, log, store, *options, env=None):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        super().__init__([SCENEDEX, "serve", "--store", store, "--port", port, *options], log, env)

    def is_ready(self):
        return answers(self.url + "/healthz")


def answers(url, ca_file=None):
    handlers = [urllib.request.ProxyHandler({})]
    if ca_file:
        handlers.append(urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=ca_file)))
    with urllib.request.build_opener(*handlers).open(url, timeout=5):
        return True
