"""Where S3 is and whose keys to use, from the variables and the file that AWS's own tools read."""

import configparser
import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import certifi
import urllib3
from minio.credentials.credentials import Credentials
from minio.credentials.providers import AWSConfigProvider, IamAwsProvider, Provider, StaticProvider

from scenedex_storage.errors import RefusedError, ScenedexError, UnavailableError, UsageError

_STORE, _AWS = "SCENEDEX_STORE_", "AWS_"


@dataclass(frozen=True)
class Settings:
    """`key_prefix` starts the names of the variables that hold the keys, or would."""

    host: str
    secure: bool
    region: str
    ca_bundle: str
    instance: bool
    profile: str
    key_prefix: str
    access_key: str = field(repr=False)
    secret_key: str = field(repr=False)
    token: str = field(repr=False)

    @classmethod
    def read(cls, *, for_store: bool = False) -> "Settings":
        """For the store, variables that start `SCENEDEX_STORE_` come before those that start `AWS_`."""
        prefixes = (_STORE, _AWS) if for_store else (_AWS,)

        def setting(*suffixes: str) -> str:
            values = (_variable(prefix + suffix) for prefix in prefixes for suffix in suffixes)
            return next(filter(None, values), "")

        # A token is valid with its own key only, so the store's key never takes the sources' token.
        own = for_store and (_variable(f"{_STORE}ACCESS_KEY_ID") or _variable(f"{_STORE}PROFILE"))
        key_prefix = _STORE if own else _AWS
        access_key = _variable(f"{key_prefix}ACCESS_KEY_ID")
        shares_key = access_key == _variable(f"{_AWS}ACCESS_KEY_ID")
        host, secure = _endpoint(setting("ENDPOINT_URL") or "https://s3.amazonaws.com")
        return cls(
            host=host,
            secure=secure,
            region=setting("REGION", "DEFAULT_REGION") or "us-east-1",
            ca_bundle=setting("CA_BUNDLE") or _variable("SSL_CERT_FILE") or certifi.where(),
            instance=_variable("SCENEDEX_INSTANCE_CREDENTIALS") == "1",
            profile=setting("PROFILE"),
            key_prefix=key_prefix,
            access_key=access_key,
            secret_key=setting("SECRET_ACCESS_KEY"),
            token=setting("SESSION_TOKEN") if shares_key else _variable(f"{key_prefix}SESSION_TOKEN"),
        )


class Keys(Provider):
    """One of minio's providers. Its own errors can quote a secret, so `failure` is raised in their place."""

    def __init__(self, provider: Provider, origin: str, failure: type[ScenedexError], remedy: str) -> None:
        self.origin = origin
        self._provider, self._failure, self._remedy = provider, failure, remedy

    def retrieve(self) -> Credentials:
        try:
            keys = self._provider.retrieve()
        except (ValueError, KeyError, configparser.Error):
            raise self._failure(f"there are no usable keys in {self.origin}; {self._remedy}") from None
        except urllib3.exceptions.HTTPError:
            raise UnavailableError(f"the service that gives out {self.origin} does not answer") from None
        if not f"{keys.access_key}{keys.secret_key}{keys.session_token}".isprintable():
            raise self._failure(f"a key in {self.origin} holds a line break; {self._remedy}")
        return keys


def find_keys(settings: Settings) -> Keys | None:
    """The keys in the variables, else the instance's if asked for, else a profile's. None if there are none."""
    variables = f"{settings.key_prefix}ACCESS_KEY_ID and {settings.key_prefix}SECRET_ACCESS_KEY"
    if settings.access_key:
        if not settings.secret_key:
            raise UsageError(f"set both {variables}, or neither")
        static = StaticProvider(settings.access_key, settings.secret_key, settings.token or None)
        return Keys(static, variables, UsageError, "set them again")
    if settings.instance:
        http = urllib3.PoolManager(timeout=3, retries=urllib3.Retry(2, status_forcelist=(429, 500, 502, 503, 504)))
        remedy = f"give the instance a role, or set {variables}"
        return Keys(IamAwsProvider(http_client=http), "the instance's role", RefusedError, remedy)
    profile = settings.profile or "default"
    remedy = f"put them in ~/.aws/credentials, or set {variables}"
    keys = Keys(AWSConfigProvider(profile=profile), f"the AWS profile {profile!r}", UsageError, remedy)
    try:
        keys.retrieve()
    except UsageError:
        if settings.profile:
            raise
        return None
    return keys


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _endpoint(url: str) -> tuple[str, bool]:
    try:
        parts = urlsplit(url)
        extra = "@" in url or parts.path.strip("/") or parts.query or parts.fragment
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not extra:
            return parts.netloc, parts.scheme == "https"
    except ValueError:
        pass
    raise UsageError("AWS_ENDPOINT_URL must look like https://host:port, with no user name, password or path")
