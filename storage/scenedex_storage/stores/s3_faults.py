"""Sorting what goes wrong with S3: it passes, it concerns one object, or it lasts until a setting changes."""

import re
from dataclasses import dataclass

from scenedex_storage.errors import (
    MissingObjectError,
    ObjectRefusedError,
    RefusedError,
    ScenedexError,
    UnavailableError,
)
from scenedex_storage.stores import tls
from scenedex_storage.stores.s3_settings import Keys, Names
from scenedex_storage.stores.s3_transport import ErrorResponse

_PASSING_STATUSES = {307, 408, 409, 429, 499, *range(500, 600)} - {501, 505, 507, 511}
_PASSING_CODES = {"RequestTimeout", "IncompleteBody", "BadDigest", "SlowDown", "KMS.ThrottlingException"}
_WRONG_KEYS = {
    "AuthorizationHeaderMalformed",
    "AuthorizationQueryParametersError",
    "InvalidAccessKeyId",
    "InvalidToken",
    "InvalidTokenId",
    "SignatureDoesNotMatch",
}
_EXPIRED_KEYS = {"ExpiredToken", "TokenRefreshRequired"}
_REMEDIES = {
    "InvalidObjectState": "it is archived, so restore it first",
    "InvalidRange": "it is shorter than it was",
    "RequestTimeTooSkewed": "set this machine's clock",
}


@dataclass(frozen=True)
class Faults:
    """Explains one client's faults. The libraries' messages can hold a signed address, so none is passed on."""

    host: str
    names: Names
    proxy_variable: str | None
    keys: Keys | None

    def of_response(self, response: ErrorResponse, where: str, *, one_object: bool) -> ScenedexError:
        """With `one_object`, a denial is taken to concern that object, and not the keys."""
        code = response.code
        if code in ("NoSuchKey", "NoSuchBucket"):
            return MissingObjectError(f"{where} does not exist")
        if code in _PASSING_CODES or response.status in _PASSING_STATUSES:
            return self._silent(code or f"HTTP {response.status}")
        if not code:
            return self._not_from_s3(response.status)
        if self.keys and code in _WRONG_KEYS | _EXPIRED_KEYS:
            remedy = "renew" if code in _EXPIRED_KEYS else "check"
            return RefusedError(f"S3 at {self.host} refuses the keys ({code}); {remedy} those in {self.keys.origin}")
        denied = code == "AccessDenied" or code.startswith("KMS.")
        if denied and self.keys:
            remedy = f"allow it for the keys in {self.keys.origin}"
        elif denied:
            remedy = "it is not public, so set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
        else:
            remedy = _REMEDIES.get(code) or self._without_keys(response.message)
        alone = code in ("InvalidObjectState", "InvalidRange") or (one_object and (denied or code == "InvalidRequest"))
        return (ObjectRefusedError if alone else RefusedError)(f"S3 refuses {where} ({code}); {remedy}")

    def of_connection(self, error: Exception) -> ScenedexError:
        trust = f"check {self.names.endpoint}, or set {self.names.ca_bundle} to the PEM file of its authority"
        if fault := tls.lasting_fault(error, trust=trust, address=self._check_address):
            return RefusedError(f"no secure connection to S3 at {self.host}: {fault}")
        if tunnel := re.search(r"Tunnel connection failed: (\d+)", str(error)):
            status = int(tunnel[1])
            return self._silent(f"HTTP {status}") if status in _PASSING_STATUSES else self._not_from_s3(status)
        return self._silent(type(error).__name__)

    def of_nonsense(self) -> ScenedexError:
        return RefusedError(f"what answers at {self.host} is not S3; {self._check_address}")

    @property
    def _check_address(self) -> str:
        return f"check {self.names.endpoint}" + (f", {self.proxy_variable} and NO_PROXY" if self.proxy_variable else "")

    def _silent(self, cause: str) -> ScenedexError:
        through = f" through {self.proxy_variable}" if self.proxy_variable else ""
        return UnavailableError(f"S3 at {self.host} does not answer{through} ({cause})")

    def _not_from_s3(self, status: int) -> ScenedexError:
        remedy = "raise its limit on the size of a request" if status == 413 else self._check_address
        return RefusedError(f"a proxy or the server at {self.host} refuses S3 requests (HTTP {status}); {remedy}")

    def _without_keys(self, text: str) -> str:
        if self.keys:
            keys = self.keys.retrieve()
            for secret in filter(None, (keys.session_token, keys.secret_key, keys.access_key)):
                text = text.replace(secret, "***")
        return text
