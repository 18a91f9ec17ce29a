"""Real MinIO over bad links, with AWS users' settings, and with each kind of refusal."""

import base64
import json
import os
import re
import secrets
import traceback
import zipfile
from pathlib import Path

import pytest
from edits import jpeg
from faults import Deadline, InProcess
from minio import Minio as Client
from minio import MinioAdmin
from minio.credentials import StaticProvider
from pictures import scene, write_scenes
from product import ROOT, counts, held, require_program, run, upload
from proxy import Proxy, response
from services import Minio

from scenedex import Collection, ScenedexError
from scenedex_storage.errors import MissingObjectError, RefusedError, UnavailableError, UsageError
from scenedex_storage.stores.bucket import Bucket
from scenedex_storage.stores.opening import open_store
from scenedex_storage.stores.retry import retry_for

NOWHERE = "127.0.0.1:9"


@pytest.fixture(autouse=True)
def _tasks_run_here(monkeypatch):
    monkeypatch.setattr("scenedex.dispatch.local.LocalExecutor", InProcess)


@pytest.fixture
def env(monkeypatch, minio):
    """Set variables, or with None unset them."""

    def change(**variables):
        for name, value in variables.items():
            monkeypatch.delenv(name, raising=False) if value is None else monkeypatch.setenv(name, str(value))

    return change


@pytest.fixture(scope="module")
def secure(certificate, tmp_path_factory):
    """A MinIO that speaks TLS and is in another region."""
    require_program("minio")
    with Minio(tmp_path_factory.mktemp("secure"), tls=certificate, region="eu-west-2") as server:
        yield server


@pytest.fixture(params=["http", "tls"])
def server(request, env, minio):
    server = minio if request.param == "http" else request.getfixturevalue("secure")
    env(**server.access, SSL_CERT_FILE=server.access.get("AWS_CA_BUNDLE"))
    env(AWS_REGION="eu-west-2" if request.param == "tls" else None)
    return server


@pytest.fixture
def bucket():
    return f"s3://own-{secrets.token_hex(4)}"


@pytest.fixture
def photos(minio, bucket, source):
    write_scenes(source, 3)
    return upload(source, f"{bucket}/2026")


def endpoint(server):
    return server.access["AWS_ENDPOINT_URL"]


def keys(server):
    return server.access["AWS_ACCESS_KEY_ID"], server.access["AWS_SECRET_ACCESS_KEY"]


def ingest(store, source, seconds=20, **options):
    return Collection(store, watcher=Deadline(seconds)).ingest(source, fit=False, **options)


def test_an_ingest_ends_at_10_megabits(server, env, bucket, source):
    with zipfile.ZipFile(source / "large.zip", "w") as archive:  # Its members go to the store as one object.
        for seed in range(3):
            archive.writestr(f"{seed}.jpg", jpeg(scene(seed)) + bytes(3 * 2**20))
    with Proxy(endpoint(server), upload_rate=1_250_000) as proxy:
        env(AWS_ENDPOINT_URL=proxy.url)
        assert counts(ingest(f"{bucket}/store", source, 40)) == {"added": 3}


def test_an_ingest_ends_with_connections_cut_at_random(server, env, bucket, source, monkeypatch):
    monkeypatch.setattr("scenedex_storage.stores.retry._PAUSE", 0.01)
    write_scenes(source, 12)
    upload(source, f"{bucket}/images")
    with Proxy(endpoint(server), cuts=0.08) as proxy:
        env(AWS_ENDPOINT_URL=proxy.url)
        assert counts(ingest(f"{bucket}/store", f"{bucket}/images", 60)) == {"added": 12}
        assert Collection(f"{bucket}/store").verify().ok
        assert proxy.cut >= 3


@pytest.mark.parametrize("fault", [(400, "RequestTimeout"), (307, "TemporaryRedirect"), (503, "SlowDown"), (502,)])
def test_a_passing_fault_is_waited_out(fault, minio, env, photos, bucket):
    left = {"GET": 1, "PUT": 1}

    def rule(head):
        return response(*fault) if left.pop(head.split()[0], 0) else None

    with Proxy(endpoint(minio), rule=rule) as proxy:
        env(AWS_ENDPOINT_URL=proxy.url)
        assert counts(ingest(f"{bucket}/store", photos)) == {"added": 3}
    assert not left


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize(("status", "remedy"), [(403, "check AWS_ENDPOINT_URL"), (413, "raise its limit")])
def test_a_proxy_that_refuses_an_upload_ends_the_run(status, remedy, tls, certificate, minio, env, bucket, source):
    with zipfile.ZipFile(source / "large.zip", "w") as archive:  # The refusal comes while it is still being sent.
        archive.writestr("0.jpg", jpeg(scene(0)) + bytes(16 * 2**20))

    def rule(head):
        return response(status) if re.search(r"Content-Length: \d{8}", head) else None

    with Proxy(endpoint(minio), rule=rule, tls=certificate if tls else None) as proxy:
        env(AWS_ENDPOINT_URL=proxy.url, SSL_CERT_FILE=certificate[0])
        with pytest.raises(ScenedexError, match=f"HTTP {status}.*{remedy}"):
            ingest(f"{bucket}/store", source, 10)


@pytest.mark.parametrize("name", ["0.jpg", "no-extension", "all.zip"])
@pytest.mark.parametrize("code", ["ExpiredToken", "InvalidAccessKeyId", "SignatureDoesNotMatch"])
def test_keys_that_fail_after_the_listing_stop_the_run_and_fail_no_image(code, name, minio, env, bucket, tmp_path):
    upload(tmp_path / "nothing", bucket)
    Bucket(bucket[5:]).create(f"images/{name}", jpeg(scene(0)))
    with Proxy(endpoint(minio), rule=lambda head: f"/images/{name} " in head and response(400, code)) as proxy:
        env(AWS_ENDPOINT_URL=proxy.url)
        with pytest.raises(ScenedexError, match=f"refuses the keys .{code}.*AWS_ACCESS_KEY_ID"):
            ingest(tmp_path / "store", f"{bucket}/images")
    assert Collection(tmp_path / "store").status().failed == 0


def test_an_expired_token_is_one_line_and_status_1(minio, photos, store):
    with Proxy(endpoint(minio), rule=lambda head: "/1.jpg " in head and response(400, "ExpiredToken")) as proxy:
        for command in ("ingest", "search"):
            result = run(command, photos, "--store", store, env={"AWS_ENDPOINT_URL": proxy.url})
            assert (result.returncode, result.stderr.count("\n")) == (1, 1)
            assert "renew" in result.stderr


@pytest.mark.parametrize("code", ["InvalidObjectState", "AccessDenied"])
def test_refused_objects_fail_alone(code, minio, env, bucket, source):
    write_scenes(source, 36)
    upload(source, f"{bucket}/images")
    with Proxy(endpoint(minio), rule=lambda head: "/blobs/" in head and response(403, code)) as proxy:
        env(AWS_ENDPOINT_URL=proxy.url)
        report = ingest(f"{bucket}/store", f"{bucket}/images")
        assert counts(report) == {"added": 24, "failed": 12}
        assert all(code in failure.cause for failure in report.failures)
        staged = [head for head in proxy.requests if re.match(r"GET \S+/store/tmp/", head)]
        assert not staged
        proxy.rule = lambda _: None
        assert counts(ingest(f"{bucket}/store", f"{bucket}/images")) == {"added": 12, "unchanged": 24}


def test_the_region_is_found_and_the_authority_can_be_named(secure, env, bucket, source, tmp_path):
    env(**secure.access)
    write_scenes(source, 2)
    upload(source, f"{bucket}/images")
    assert counts(ingest(f"{bucket}/store", f"{bucket}/images/blobs/0.jpg")) == {"added": 1}
    env(AWS_CA_BUNDLE=None)
    with pytest.raises(ScenedexError, match=r"certificate is not trusted.*AWS_CA_BUNDLE"):
        ingest(tmp_path / "store", f"{bucket}/images")
    env(AWS_CA_BUNDLE=tmp_path / "absent.pem")
    with pytest.raises(UsageError, match=r"absent\.pem"):
        ingest(tmp_path / "store", f"{bucket}/images")


def test_https_to_a_plain_port_ends_the_run(minio, env, photos, tmp_path):
    env(AWS_ENDPOINT_URL=endpoint(minio).replace("http", "https"))
    with pytest.raises(ScenedexError, match=r"TLS handshake fails.*AWS_ENDPOINT_URL"):
        ingest(tmp_path / "store", photos)


def test_the_default_region_is_tried_first_and_a_redirect_corrects_it(minio, env, photos, tmp_path):
    moved = response(301, "PermanentRedirect", "x-amz-bucket-region: eu-north-1\r\n")
    with Proxy(endpoint(minio), rule=lambda head: "/eu-north-1/" not in head and moved) as proxy:
        env(AWS_ENDPOINT_URL=proxy.url, AWS_DEFAULT_REGION="ap-south-1")
        assert counts(ingest(tmp_path / "store", photos)) == {"added": 3}
    assert ["/ap-south-1/" in head for head in proxy.requests[:2]] == [True, False]


def test_keys_come_from_a_profile(minio, env, photos, bucket, tmp_path):
    file = tmp_path / "credentials"
    file.write_text("[work]\naws_access_key_id = {}\naws_secret_access_key = {}\n".format(*keys(minio)))
    env(AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None, AWS_SHARED_CREDENTIALS_FILE=file, AWS_PROFILE="work")
    assert counts(ingest(f"{bucket}/store", photos)) == {"added": 3}
    file.write_text("[work]\nhunter2\n")
    with pytest.raises(UsageError, match="profile 'work'") as raised:
        ingest(f"{bucket}/store", photos)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_the_stores_keys_do_not_take_the_sources_token(minio, env, bucket, source):
    env(SCENEDEX_STORE_ACCESS_KEY_ID=keys(minio)[0], SCENEDEX_STORE_SECRET_ACCESS_KEY=keys(minio)[1])
    env(AWS_ACCESS_KEY_ID="other", AWS_SECRET_ACCESS_KEY="other", AWS_SESSION_TOKEN="other")
    write_scenes(source, 1)
    assert counts(ingest(f"{bucket}/store", source)) == {"added": 1}


def test_a_public_bucket_is_read_unsigned_and_no_instance_is_asked(minio, env, photos, bucket, tmp_path):
    with Proxy(endpoint(minio), rule=lambda _: response(404)) as instance:
        env(AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None, AWS_CONTAINER_CREDENTIALS_FULL_URI=instance.url)
        with pytest.raises(ScenedexError, match="not public, so set AWS_ACCESS_KEY_ID"):
            ingest(tmp_path / "store", photos)
        client = Client(endpoint(minio).removeprefix("http://"), *keys(minio), secure=False)
        for action, objects, source, added in (("GetObject", "/*", "/blobs/0.jpg", 1), ("*", "*", "", 2)):
            grant = {"Effect": "Allow", "Principal": "*", "Action": f"s3:{action}"}
            grant["Resource"] = f"arn:aws:s3:::{bucket[5:]}{objects}"
            client.set_bucket_policy(bucket[5:], json.dumps({"Version": "2012-10-17", "Statement": [grant]}))
            assert ingest(tmp_path / "store", photos + source).added == added
        assert not instance.requests

        env(SCENEDEX_INSTANCE_CREDENTIALS=1)
        with pytest.raises(ScenedexError, match="give the instance a role"):
            ingest(tmp_path / "store", photos)
        assert instance.requests


def test_a_proxy_is_used_with_its_password_unless_the_host_is_exempt(server, env, bucket, source):
    scheme, login = endpoint(server).partition(":")[0], base64.b64encode(b"me:hunter2/;").decode()
    write_scenes(source, 1)

    def rule(head):  # Requests in a tunnel are encrypted, and so not seen.
        return None if login in head else response(407)

    with Proxy(endpoint(server), rule=rule) as proxy:
        variable = f"{scheme.upper()}_PROXY"
        env(AWS_ENDPOINT_URL=f"{scheme}://{NOWHERE}", NO_PROXY=None)
        env(**{variable: f"http://me:hunter2%2F;@{proxy.address}"})
        assert counts(ingest(f"{bucket}/store", source, 5)) == {"added": 1}
        env(**{variable: f"me:hunter2@{proxy.address}"})
        with pytest.raises(ScenedexError, match=f"HTTP 407.*{variable}") as raised:
            ingest(f"{bucket}/store", source)
        assert "hunter2" not in "".join(traceback.format_exception(raised.value))
        env(AWS_ENDPOINT_URL=endpoint(server), NO_PROXY="127.0.0.1")
        assert len(held(Collection(f"{bucket}/store"))) == 1


def test_the_documented_permissions_are_enough(minio, env, source, tmp_path):
    write_scenes(source, 6)
    upload(source, "s3://photos/2026")
    upload(source, "s3://photos/2026-private")
    Bucket("stores").ensure()
    policy = tmp_path / "policy.json"
    policy.write_text(re.search(r"```json\n(.*?)```", (ROOT / "docs/connections.md").read_text(), re.DOTALL)[1])
    host = endpoint(minio).removeprefix("http://")
    admin = MinioAdmin(endpoint=host, credentials=StaticProvider(*keys(minio)), secure=False)
    admin.user_add("least", "least-secret")
    admin.policy_add("least", str(policy))
    admin.policy_set("least", user="least")
    env(AWS_ACCESS_KEY_ID="least", AWS_SECRET_ACCESS_KEY="least-secret")
    collection = Collection("s3://stores/main", watcher=Deadline(60))
    assert counts(collection.ingest("s3://photos/2026")) == {"added": 6}
    assert collection.search("s3://photos/2026/blobs/0.jpg")[0].results
    collection.compact()
    assert collection.verify().ok
    with pytest.raises(ScenedexError, match="AccessDenied"):
        collection.ingest("s3://photos/2026-private")


def test_a_listing_of_several_pages_is_whole(minio, photos, bucket, monkeypatch):
    monkeypatch.setattr("scenedex_storage.stores.bucket._PAGE", 2)
    assert len({each.object_name for each in Bucket(bucket[5:]).list("2026/")}) == 3


@pytest.mark.parametrize(
    "address",
    [
        "s3://key:hunter2@bucket/prefix",
        "s3://key:hunter2/and/more@bucket",
        f"https://user:hunter2@{NOWHERE}/a.jpg",
        f"HTTP://user:hunter2/x@{NOWHERE}",
        f"ftp://user:hunter2@{NOWHERE}",
        Path("s3://key:hunter2@bucket"),
    ],
    ids=range(6),
)
def test_a_password_in_an_address_is_never_shown(address, minio, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    collection = Collection(store)
    for call in (collection.ingest, collection.search, lambda text: Collection(text).status()):
        with pytest.raises(ScenedexError) as raised:
            call(address)
        assert "hunter2" not in "".join(traceback.format_exception(raised.value))
    assert not [name for name in os.listdir() if ":" in name]


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("AWS_ENDPOINT_URL", f"http://:hunter2@{NOWHERE}"),
        ("AWS_ENDPOINT_URL", f"http://user:[hunter2]@{NOWHERE}"),
        ("AWS_ENDPOINT_URL", f"http://user:hunter2#@{NOWHERE}"),
        ("HTTP_PROXY", f"http://user:hunter2/x@{NOWHERE}"),
        ("HTTP_PROXY", f"socks5://user:hunter2@{NOWHERE}"),
        ("AWS_ENDPOINT_URL", "http://127.0.0..1:9"),
        ("AWS_SESSION_TOKEN", "hunter2\nmore"),
    ],
    ids=range(7),
)
def test_a_password_in_a_wrong_setting_is_never_shown(variable, value, env, bucket):
    env(NO_PROXY=None, **{variable: value})
    with pytest.raises(UsageError, match=r"AWS_|HTTP_PROXY") as raised:
        Collection(f"{bucket}/store").status()
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


LISTING = b"<ListBucketResult><Name>any</Name><IsTruncated>false</IsTruncated></ListBucketResult>"
MISSING = b"<Error><Code>NoSuchKey</Code></Error>"


@pytest.mark.parametrize("framing", ["length", "chunks", "none"])
@pytest.mark.parametrize(("call", "status"), [("get", 200), ("get", 404), ("list", 200)])
def test_a_reply_that_is_cut_anywhere_is_a_dropped_connection(call, status, framing, minio, env):
    body = LISTING if status == 200 else MISSING
    head = b"HTTP/1.1 %d Yes\r\nContent-Type: application/xml\r\nConnection: close\r\n" % status
    with_length = head + b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
    whole = {
        "length": with_length,
        "chunks": head + b"Transfer-Encoding: chunked\r\n\r\n%04x\r\n%s\r\n0\r\n\r\n" % (len(body), body),
        "none": head + b"\r\n" + body,
    }[framing]
    with Proxy(endpoint(minio), rule=lambda head: with_length if head.startswith("HEAD") else reply) as proxy:
        env(AWS_ENDPOINT_URL=proxy.url)
        source = Bucket("any")
        ask = (lambda: source.get("key")) if call == "get" else (lambda: list(source.list("")))
        for end in range(1, len(whole), 3):
            reply = whole[:end]
            with retry_for(0), pytest.raises(UnavailableError):
                ask()
        reply = whole
        if status == 404:
            with pytest.raises(MissingObjectError):
                ask()
        else:
            assert ask() == (body if call == "get" else [])


def test_an_image_that_is_not_its_listed_size_is_tried_again(minio, env, photos, tmp_path):
    store = tmp_path / "store"
    short = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n\xff\xd8"
    with Proxy(endpoint(minio), rule=lambda head: "/blobs/0.jpg " in head and short) as proxy:
        env(AWS_ENDPOINT_URL=proxy.url)
        assert counts(ingest(store, photos)) == {"added": 2, "failed": 1}
        proxy.rule = lambda _: None
        assert counts(ingest(store, photos)) == {"added": 1, "unchanged": 2}


def denying(pattern):
    return lambda head: re.match(rf"GET \S+/images/{pattern}\S* ", head) and response(403, "AccessDenied")


def put_images(bucket, names):
    source, data = Bucket(bucket[5:]), jpeg(scene(0))
    source.ensure()
    for number, name in enumerate(names):
        source.create(f"images/{name}", data + bytes(number))


@pytest.mark.parametrize("suffix", [".jpg", ""])
def test_a_long_run_of_denials_ends_the_ingest_once_the_rest_is_done(suffix, minio, env, bucket, tmp_path):
    store = tmp_path / "store"
    put_images(bucket, ["a.jpg", *(f"locked/{number}{suffix}" for number in range(20)), "z.jpg"])
    with Proxy(endpoint(minio), rule=denying("locked/")) as proxy:
        env(AWS_ENDPOINT_URL=proxy.url)
        for _ in range(2):
            with pytest.raises(RefusedError, match=r"^20 images were denied.*AccessDenied.*AWS_ACCESS_KEY_ID"):
                ingest(store, f"{bucket}/images")
            assert len(held(Collection(store))) == 2
        assert ingest(store, f"{bucket}/images", exclude=["locked"]).unchanged == 2


def test_denials_among_readable_images_fail_alone_until_those_are_denied_too(minio, env, bucket, tmp_path):
    store = tmp_path / "store"
    put_images(bucket, [f"{number:02}.jpg" for number in range(24)])
    with Proxy(endpoint(minio), rule=denying(r"\d[^0]")) as proxy:
        env(AWS_ENDPOINT_URL=proxy.url)
        assert counts(ingest(store, f"{bucket}/images")) == {"added": 3, "failed": 21}
        assert counts(ingest(store, f"{bucket}/images")) == {"unchanged": 3, "failed": 21}
        proxy.rule = denying("")
        with pytest.raises(RefusedError, match="21 images were denied"):
            ingest(store, f"{bucket}/images")


@pytest.mark.parametrize("command", ["ingest", "fit"])
def test_a_store_that_is_away_at_the_start_is_waited_for(command, minio, env, bucket, source):
    write_scenes(source, 3)
    ingest(f"{bucket}/store", source)
    watcher = Deadline(30)
    with Proxy(endpoint(minio), rule=lambda _: not watcher.shown and response(503)) as proxy:
        env(AWS_ENDPOINT_URL=proxy.url)
        collection = Collection(f"{bucket}/store", watcher=watcher)
        collection.fit() if command == "fit" else collection.ingest(source, fit=False)
    assert "waiting for it" in watcher.shown[0]


def test_a_profile_may_hold_a_percent_sign_and_its_file_is_named(minio, env, tmp_path):
    (tmp_path / "keys").write_text("[work]\naws_access_key_id = nobody\naws_secret_access_key = ab%cd\n")
    env(AWS_ACCESS_KEY_ID=None, HOME=tmp_path, AWS_SHARED_CREDENTIALS_FILE="~/keys", AWS_PROFILE="work")
    with pytest.raises(RefusedError, match=f"InvalidAccessKeyId.*'work' of {tmp_path}/keys"):
        Bucket("any").get("key")
    env(AWS_PROFILE="absent")
    with pytest.raises(UsageError, match=f"'absent' of {tmp_path}/keys"):
        Bucket("any")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ENDPOINT_URL", NOWHERE),
        ("ENDPOINT_URL", "https://{host}"),
        ("CA_BUNDLE", "/absent.pem"),
        ("REGION", "no where"),
        ("SECRET_ACCESS_KEY", "stale"),
        ("SESSION_TOKEN", "stale"),
    ],
)
def test_a_remedy_names_the_stores_own_variable(name, value, minio, env, bucket):
    host = endpoint(minio).removeprefix("http://")
    env(**{f"SCENEDEX_STORE_{name}": value.format(host=host)})
    if name == "CA_BUNDLE":
        env(AWS_ENDPOINT_URL=f"https://{host}")
    with pytest.raises(ScenedexError, match=f"SCENEDEX_STORE_{name}"):
        open_store(bucket).get("key")


def test_a_missing_object_of_the_store_names_the_remedy(minio, photos):
    with pytest.raises(MissingObjectError, match="no object shards/0; run `scenedex verify --repair`"):
        open_store(photos).get("shards/0")


def test_one_dropped_connection_is_not_reported_as_an_outage(minio, env, photos, bucket):
    replies, told = [b"HTTP"], []
    with Proxy(endpoint(minio), rule=lambda _: replies and replies.pop()) as proxy, retry_for(5, told.append):
        env(AWS_ENDPOINT_URL=proxy.url)
        assert len(list(Bucket(bucket[5:]).list("2026/"))) == 3
    assert not replies + told
