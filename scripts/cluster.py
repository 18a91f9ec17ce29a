"""`make cluster`: docker-compose.yml's own commands and environment, as plain processes on 127.0.0.1."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from graphlib import TopologicalSorter
from pathlib import Path

import yaml
from services import Service, wait_until

ROOT = Path(__file__).parents[1]
PORTS = {"6379": 6379, "9000": 9000, "8000": 8000}


@contextmanager
def running(variables, folder, ports=PORTS):
    """Start each service once those that it depends on are healthy, and give the environment that clients need."""
    places = {"/data": str(folder / "data"), "/images": variables["IMAGES"]}

    def local(text):
        text = re.sub(r"\b(redis|minio)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(rf"\b({'|'.join(ports)})\b", lambda found: str(ports[found[0]]), text)
        text = re.sub(r"\$\{(\w+):[-?]([^}]*)}", lambda found: variables.get(found[1], found[2]), text)
        return places.get(text, text)

    def environment(name):
        return {key: local(value) for key, value in services[name]["environment"].items()}

    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    path = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    with ExitStack() as stack:
        order = TopologicalSorter({name: service.get("depends_on", ()) for name, service in services.items()})
        for name in order.static_order():
            command = ["minio"] * (name == "minio") + list(map(local, services[name]["command"]))  # Its entry point.
            service = stack.enter_context(Service(command, folder / f"{name}.log", environment(name) | path))
            check = list(map(local, services[name].get("healthcheck", {}).get("test", [])[1:]))
            wait_until(lambda service=service, check=check: _is_up(service, check), pause=0.3)
        yield environment("web")


def _is_up(service, check):
    """Whether its health check passes. A service without one has to end well."""
    status = service.process.poll()
    if status or (check and status == 0):
        raise RuntimeError(f"{' '.join(service.command[:2])} ended: {service.output[-2000:]}")
    if not check:
        return status == 0
    return subprocess.run(check, env=os.environ | service.env, capture_output=True).returncode == 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.default_int_handler)
    os.umask(0o077)
    given = dict(line.split("=", 1) for line in shlex.split((ROOT / ".env").read_text(), comments=True))
    given["IMAGES"] = os.environ.get("IMAGES") or given["IMAGES"]
    try:
        with suppress(KeyboardInterrupt), running(given, ROOT / ".cluster") as client:
            exports = (f"export {name}={shlex.quote(value)}\n" for name, value in client.items())
            (ROOT / ".cluster/env").write_text("".join(exports))
            print("The page is at http://127.0.0.1:8000, and its token is in .env. In another shell:")
            print(f"  . .cluster/env; scenedex ingest {shlex.quote(given['IMAGES'])}", flush=True)
            signal.pause()
    except RuntimeError as error:
        sys.exit(str(error))
