"""Where S3 is and whose keys to use, from the variables and the file that AWS's own tools read."""

import configparser
import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import certifi
import urllib3
from minio.credentials.credentials import Credentials
from minio.credentials.providers import IamAwsProvider, Provider, StaticProvider

from scenedex_storage.errors import RefusedError, ScenedexError, UnavailableError, UsageError
from scenedex_storage.stores import links

_STORE, _AWS = "SCENEDEX_STORE_", "AWS_"


@dataclass(frozen=True)
class Names:
    """For remedies: the variable that holds each setting, or else the one to set."""

    endpoint: str
    region: str
    ca_bundle: str
    access_key: str
    secret_key: str
    token: str


@dataclass(frozen=True)
class Settings:
    host: str
    secure: bool
    region: str
    ca_bundle: str
    instance: bool
    profile: str
    credentials_file: str
    names: Names
    access_key: str = field(repr=False)
    secret_key: str = field(repr=False)
    token: str = field(repr=False)

    @classmethod
    def read(cls, *, for_store: bool = False) -> Settings:
        """For the store, variables that start `SCENEDEX_STORE_` come before those that start `AWS_`."""
        prefixes = (_STORE, _AWS) if for_store else (_AWS,)

        def name(*suffixes: str, unset: str = _AWS) -> str:
            candidates = (prefix + suffix for prefix in prefixes for suffix in suffixes)
            return next(filter(_variable, candidates), unset + suffixes[0])

        # A token is valid with its own key only, so the store's key never takes the sources' token.
        own = for_store and (_variable(f"{_STORE}ACCESS_KEY_ID") or _variable(f"{_STORE}PROFILE"))
        key_prefix = _STORE if own else _AWS
        access_key = _variable(f"{key_prefix}ACCESS_KEY_ID")
        shares_key = access_key == _variable(f"{_AWS}ACCESS_KEY_ID")
        server_prefix = name("ENDPOINT_URL").removesuffix("ENDPOINT_URL")
        names = Names(
            endpoint=name("ENDPOINT_URL"),
            region=name("REGION", "DEFAULT_REGION", unset=server_prefix),
            ca_bundle=name("CA_BUNDLE", unset=server_prefix),
            access_key=f"{key_prefix}ACCESS_KEY_ID",
            secret_key=name("SECRET_ACCESS_KEY", unset=key_prefix),
            token=name("SESSION_TOKEN") if shares_key else f"{key_prefix}SESSION_TOKEN",
        )
        host, secure = _endpoint(names.endpoint)
        return cls(
            host=host,
            secure=secure,
            region=_variable(names.region) or "us-east-1",
            ca_bundle=_variable(names.ca_bundle) or _variable("SSL_CERT_FILE") or certifi.where(),
            instance=_variable("SCENEDEX_INSTANCE_CREDENTIALS") == "1",
            profile=_variable(name("PROFILE")),
            credentials_file=os.path.expanduser(_variable("AWS_SHARED_CREDENTIALS_FILE") or "~/.aws/credentials"),
            names=names,
            access_key=access_key,
            secret_key=_variable(names.secret_key),
            token=_variable(names.token),
        )


class _Profile(Provider):
    """minio's reader of this file takes a `%` in a key for a reference to another value."""

    def __init__(self, file: str, profile: str) -> None:
        self._file, self._profile = file, profile

    def retrieve(self) -> Credentials:
        parser = configparser.ConfigParser(interpolation=None)
        parser.read(self._file)
        keys = parser[self._profile]
        return Credentials(keys["aws_access_key_id"], keys["aws_secret_access_key"], keys.get("aws_session_token"))


class Keys(Provider):
    """A provider of keys. Its own errors can quote a secret, so `failure` is raised in their place."""

    def __init__(self, provider: Provider, origin: str, failure: type[ScenedexError], remedy: str) -> None:
        self.origin = origin
        self._provider, self._failure, self._remedy = provider, failure, remedy

    def retrieve(self) -> Credentials:
        try:
            keys = self._provider.retrieve()
        except ValueError, KeyError, configparser.Error:
            raise self._failure(f"there are no usable keys in {self.origin}; {self._remedy}") from None
        except urllib3.exceptions.HTTPError:
            raise UnavailableError(f"the service that gives out {self.origin} does not answer") from None
        if not f"{keys.access_key}{keys.secret_key}{keys.session_token}".isprintable():
            raise self._failure(f"a key in {self.origin} holds a line break; {self._remedy}")
        return keys


def find_keys(settings: Settings) -> Keys | None:
    """The keys in the variables, else the instance's if asked for, else a profile's. None if there are none."""
    names = settings.names
    variables = f"{names.access_key} and {names.secret_key}"
    if settings.access_key:
        if not settings.secret_key:
            raise UsageError(f"set both {variables}, or neither")
        static = StaticProvider(settings.access_key, settings.secret_key, settings.token or None)
        origin = f"{names.access_key}, {names.secret_key} and {names.token}" if settings.token else variables
        return Keys(static, origin, UsageError, "set them again")
    if settings.instance:
        http = urllib3.PoolManager(timeout=3, retries=urllib3.Retry(2, status_forcelist=(429, 500, 502, 503, 504)))
        remedy = f"give the instance a role, or set {variables}"
        return Keys(IamAwsProvider(http_client=http), "the instance's role", RefusedError, remedy)
    profile = settings.profile or "default"
    origin = f"the AWS profile {profile!r} of {settings.credentials_file}"
    keys = Keys(_Profile(settings.credentials_file, profile), origin, UsageError, f"put them there, or set {variables}")
    try:
        keys.retrieve()
    except UsageError:
        if settings.profile:
            raise
        return None
    return keys


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _endpoint(variable: str) -> tuple[str, bool]:
    url = _variable(variable) or "https://s3.amazonaws.com"
    try:
        parts = urlsplit(url)
        links.check_host(parts.hostname)
        extra = "@" in url or parts.path.strip("/") or parts.query or parts.fragment
        if parts.scheme in ("http", "https") and parts.port != 0 and not extra:
            return parts.netloc, parts.scheme == "https"
    except ValueError:
        pass
    raise UsageError(f"{variable} must look like https://host:port, with no user name, password or path")
