"""Real Redis with TLS and ACLs, its lasting faults, and workers with wrong settings."""

import json
import re
import traceback
from contextlib import ExitStack

import psutil
import pytest
from edits import jpeg
from faults import Deadline, InProcess
from pictures import scene, write_scenes
from product import ROOT, counts, require_program, run
from proxy import Proxy
from services import SCENEDEX, Redis, Service, Worker, wait_until

from scenedex import Collection, ScenedexError
from scenedex.dispatch.cluster import ClusterExecutor
from scenedex_storage.errors import UnavailableError, UsageError
from scenedex_storage.format import records
from scenedex_storage.format.objects import Address, Objects
from scenedex_storage.stores.opening import open_store
from scenedex_workers.runtime.broker import Broker, Heartbeat, own_queue
from scenedex_workers.search.options import SearchOptions
from scenedex_workers.search.results import Subject
from scenedex_workers.tasks import running, stores
from scenedex_workers.tasks.messages import Ping, Search

ONE_SLOT = ("--queues", "ingest", "--concurrency", 1)


@pytest.fixture
def start(tmp_path):
    """Start a Redis with these arguments."""
    require_program("redis-server")
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Redis(tmp_path, **options))


def ingest(store, broker, source, watcher=None):
    return Collection(store, broker, watcher=watcher or Deadline(60)).ingest(source, fit=False)


def last_words(broker, log):
    """What a worker says as it ends by itself."""
    with Service([SCENEDEX, "worker", *ONE_SLOT], log, {"SCENEDEX_BROKER": broker}) as worker:
        assert worker.process.wait(40) == 1
        assert "Traceback" not in worker.output
        return worker.output


def send(url):
    """Queue a task, which only kombu's connection does."""
    Broker(url).app.send_task("nothing", queue="nowhere")


def test_the_documented_acl_works_over_tls_in_another_database(start, certificate, source, tmp_path):
    server = start(tls=certificate)
    rule = re.search(r"^ACL SETUSER .*", (ROOT / "docs/connections.md").read_text(), re.MULTILINE)[0]
    server.client.execute_command(*rule.replace("PASSWORD", "hunter2;+/").split())
    url = server.tls_url.replace(f":{server.password}", "scenedex:hunter2;+%2F").removesuffix("/0")
    url += f"?db=2&ssl_ca_certs={certificate[0]}&ssl_certfile={certificate[0]}&ssl_keyfile={certificate[1]}"
    write_scenes(source, 3)
    with Worker(tmp_path / "worker.log", url, *ONE_SLOT) as worker:
        assert counts(ingest(tmp_path / "store", url, source)) == {"added": 3}
        assert run("worker", "--check", "--broker", url).returncode == 0
        own_keys = f"*-{worker.process.pid}-*"
        server.client.select(2)
        assert server.client.keys(own_keys)
        worker.process.terminate()
        assert worker.process.wait(30) == 0
        assert not server.client.keys(own_keys)
    assert "hunter2" not in worker.output
    assert list(server.client.info("keyspace")) == ["db2"]
    denied = {entry["object"] for entry in server.client.acl_log()}
    assert not {name for name in denied if not name.startswith("client")}  # redis-py's greetings are optional.


def test_kombu_checks_the_certificate_and_the_host_name(start, certificate):
    url = start(tls=certificate, options=["--tls-auth-clients", "no"]).tls_url
    trusting = f"{url}?ssl_ca_certs={certificate[0]}"
    for wrong in (url, trusting.replace("127.0.0.1", "localhost")):
        with pytest.raises(Exception, match="certificate verify failed"):
            send(wrong)
    send(trusting)
    send(f"{url}?ssl_cert_reqs=none")


def _acl(server):
    server.client.execute_command("ACL", "SETUSER", "default", "-@write")
    return server.url


def _maxmemory(server):
    server.client.config_set("maxmemory", 1)
    return server.url


def _all_slots(server):
    server.client.execute_command("CLUSTER ADDSLOTS", *range(16384))
    wait_until(lambda: server.client.set("ready", 1))
    return server.url


LASTING = {
    "acl": (_acl, "does not allow this user to run.*ACL SETUSER"),
    "database": (lambda server: server.url.removesuffix("0") + "99", "no database of that number"),
    "untrusted": (lambda server: server.tls_url, "certificate is not trusted.*ssl_ca_certs"),
    "maxmemory": (_maxmemory, "raise its maxmemory"),
    "cluster": (lambda server: server.url, "Redis Cluster"),
    "cluster of one": (_all_slots, "Redis Cluster"),
}


@pytest.mark.parametrize("fault", LASTING)
def test_a_lasting_fault_ends_an_ingest_and_a_worker(fault, start, certificate, source, tmp_path):
    cluster = ["--cluster-enabled", "yes", "--dir", tmp_path] if "cluster" in fault else []
    server, (cause, message) = start(tls=certificate, options=cluster), LASTING[fault]
    url = cause(server)
    write_scenes(source, 1)
    with pytest.raises(ScenedexError, match=message) as raised:
        ingest(tmp_path / "store", url, source, Deadline(10))
    said = last_words(url, tmp_path / "worker.log")
    assert re.search(message, said.splitlines()[-1])
    assert server.password not in said + "".join(traceback.format_exception(raised.value))


def test_a_command_that_only_slots_use_ends_the_worker_too(broker, tmp_path):
    broker.client.execute_command("ACL", "SETUSER", "default", "-brpop")
    assert "'brpop'" in last_words(broker.url, tmp_path / "worker.log")


def test_a_waiting_ingest_says_how_to_start_a_worker_and_notices_a_full_redis(broker, source, tmp_path):
    write_scenes(source, 1)
    watcher = Deadline(15)
    watcher.show = lambda message: (watcher.shown.append(message), broker.client.config_set("maxmemory", 1))
    with pytest.raises(ScenedexError, match="maxmemory"):
        ingest(tmp_path / "store", broker.url, source, watcher)
    assert re.search("SCENEDEX_BROKER.*`scenedex worker`", watcher.shown[0])
    assert broker.password not in watcher.shown[0]


def test_a_replica_is_waited_on_for_as_long_as_a_failover_takes(start, monkeypatch):
    broker = Broker(start(options=["--replicaof", "127.0.0.1", 9]).url)
    with pytest.raises(UnavailableError):
        broker.reply("scenedex:replies:0", "ticket", "text")
    monkeypatch.setattr("scenedex_workers.runtime.faults._FAILOVER_SECONDS", 0)
    with pytest.raises(ScenedexError, match="read-only replica"):
        broker.reply("scenedex:replies:0", "ticket", "text")


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2/x@127.0.0.1:9",
        "redis://127.0.0.1:9/hunter2@127.0.0.1",
        "redis://127.0.0.1:9?hunter2=x@127.0.0.1",
        "redis://:hunter2@127.0.0.1:9/zero",
        "redis://:hunter2@127.0.0.1:9?colour=red",
        "redis://:hunter2@127.0.0.1:9?ssl_cert_reqs=none",
        "rediss://:hunter2@127.0.0.1:9?ssl_cert_reqs=perhaps",
        "rediss://:hunter2@127.0.0.1:9?ssl_ca_certs=/absent.pem",
        "rediss://:hunter2@127.0.0.1:9?ssl_ca_path=/absent",
        "rediss://:hunter2@127.0.0.1:9?ssl_ca_data=authority.pem",
        "rediss://:hunter2@127.0.0.1:9?ssl_ciphers=TLS_AES_256_GCM_SHA384",
        "rediss://:hunter2@127.0.0.1:9?ssl_keyfile=key.pem",
        "redis://:hunter2@127.0.0..1/0",
    ],
    ids=range(13),
)
def test_a_malformed_broker_is_refused_and_not_shown(url):
    with pytest.raises(UsageError, match="a broker") as raised:
        Broker(url)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_the_image_timeout_is_any_number_of_seconds(source, tmp_path):
    write_scenes(source, 1)
    command = ("ingest", source, "--no-fit", "--store", tmp_path / "store")
    for arguments in (command, ("worker", "--broker", "redis://127.0.0.1:9")):
        result = run(*arguments, env={"SCENEDEX_IMAGE_TIMEOUT": "soon"})
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert "SCENEDEX_IMAGE_TIMEOUT" in result.stderr
    assert run(*command, env={"SCENEDEX_IMAGE_TIMEOUT": "30.5"}).returncode == 0


def test_workers_that_cannot_use_the_store_are_named_and_routed_around(broker, minio, prefix, source, tmp_path):
    def started(name, **env):
        worker = stack.enter_context(Worker(tmp_path / f"{name}.log", broker.url, *ONE_SLOT, env=env))
        wait_until(lambda: any(f"-{worker.process.pid}-" in each.name for each in Broker(broker.url).workers()))
        return worker

    write_scenes(source, 20)
    with ExitStack() as stack:
        wrong = started("wrong", AWS_SECRET_ACCESS_KEY="hunter2")
        with pytest.raises(ScenedexError, match=f"every ingest worker.*-{wrong.process.pid}-.*SignatureDoesNotMatch"):
            ingest(prefix, broker.url, source)
        assert Collection(prefix).status().failed == 0

        # The good worker's slot is held back until the other has refused, so that it cannot take every task first.
        good, watcher = started("good"), Deadline(60)
        children = psutil.Process(good.process.pid).children
        [slot] = wait_until(lambda: [each for each in children() if "spawn_main" in " ".join(each.cmdline())])
        slot.suspend()
        watcher.show = lambda message: (watcher.shown.append(message), slot.resume())
        before = wrong.output.count("task ended")
        assert counts(ingest(prefix, broker.url, source, watcher)) == {"added": 20}
        [named] = watcher.shown
        assert f"-{wrong.process.pid}-" in named
        assert wrong.output.count("task ended") - before <= 5  # No more than were queued at first.
        assert "hunter2" not in named + wrong.output


def test_a_query_goes_round_a_worker_that_sees_another_store(broker, store, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import scenedex_storage.stores.opening as store\n"
        f"store.open_store = lambda _, real=store.open_store: real({str(tmp_path / 'unmounted')!r})\n"
    )
    options, watcher = ("--queues", "query", "--concurrency", 1), Deadline(60)
    collection = Collection(store, broker.url, watcher=watcher)
    with Worker(tmp_path / "wrong.log", broker.url, *options, env={"PYTHONPATH": str(tmp_path)}):
        with pytest.raises(ScenedexError, match=r"every query worker.*does not see this collection"):
            collection.search(jpeg(scene(0)))
        with Worker(tmp_path / "good.log", broker.url, *options):  # It is still warming up when the query comes.
            assert len(collection.search([jpeg(scene(0))] * 6)) == 6
    assert "does not see this collection" in watcher.shown[0]


def test_a_task_goes_round_a_worker_that_cannot_reach_the_store(broker):
    client, names = Broker(broker.url), ("away", "good", "wrong")

    def next_worker():
        broker.client.flushall()
        for name in names:
            client.beat(Heartbeat(name, "host", {"ingest": 1}, [], client.now()))
        executor.send("ticket", "ingest", "Ping", "")
        client.reply(executor._replies, "ticket", "")
        executor.poll(0)
        return [name for name in names if any(client.depths([own_queue("ingest", name)]).values())]

    executor = ClusterExecutor(client)
    assert next_worker() == []
    executor.rest("away")
    assert next_worker() == ["good"]
    executor.avoid("wrong", "ingest")
    assert next_worker() == ["good"]
    for failed, other in (("good", "away"), ("away", "good")):  # In an outage for all, they take turns.
        executor.rest(failed)
        assert next_worker() == [other]


def test_a_worker_that_cannot_write_its_cache_is_named(minio, prefix, source, tmp_path, monkeypatch):
    monkeypatch.setattr("scenedex.dispatch.local.LocalExecutor", InProcess)
    write_scenes(source, 3)
    collection = Collection(prefix)
    collection.ingest(source)
    (tmp_path / "file").touch()
    monkeypatch.setenv("SCENEDEX_CACHE", str(tmp_path / "file/cache"))
    request = Search(Objects(open_store(prefix)).address, Subject("query", jpeg(scene(0))), SearchOptions())
    stores._opened.cache_clear()
    _, failure = json.loads(running.run("Search", records.dump(request), worker="full"))
    assert failure["worker"] == "full"
    assert "SCENEDEX_CACHE" in failure["message"]


@pytest.mark.parametrize("tls", [False, True])
def test_a_message_may_take_longer_to_send_than_the_socket_timeout(tls, start, certificate, monkeypatch):
    monkeypatch.setattr("scenedex_workers.runtime.broker._TIMEOUTS", {"socket_timeout": 0.3})
    server = start(tls=certificate, options=["--tls-auth-clients", "no"])
    url = f"{server.tls_url}?ssl_ca_certs={certificate[0]}" if tls else server.url
    with Proxy(url, upload_rate=2_000_000) as proxy:
        client = Broker(re.sub(r"127\.0\.0\.1:\d+", proxy.address, url))
        client.send("query", "ticket", "replies", "Ping", "x" * 10**6, 60)
        client.reply("replies", "ticket", "x" * 10**6)
    assert (server.client.llen("scenedex.query"), server.client.llen("replies")) == (1, 1)


def test_a_task_that_is_slow_to_reach_its_worker_is_not_lost(broker, tmp_path):
    def outcome(ticket, text):
        executor.send(ticket, "query", "Ping", text)
        return dict(wait_until(lambda: executor.poll(0.1), pause=0))[ticket]

    ping, executor = records.dump(Ping(Address("", ""))), ClusterExecutor(Broker(broker.url))
    with Proxy(broker.url, download_rate=250_000) as proxy:
        url = re.sub(r"127\.0\.0\.1:\d+", proxy.address, broker.url)
        with Worker(tmp_path / "worker.log", url, "--queues", "query", "--concurrency", 1):
            answered = outcome("small", ping)
            assert outcome("large", ping + " " * 10**6) == answered
