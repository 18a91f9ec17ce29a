"""Telling a TLS connection that was refused from one that was dropped, for S3 and Redis alike."""

import ssl
import traceback
from collections.abc import Iterator

_DROPPED = (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error, and those that libraries have wrapped in it, outermost first."""
    while error:
        yield error
        wrapped = next((each for each in error.args if isinstance(each, BaseException)), None)
        error = wrapped or error.__cause__ or error.__context__


def lasting_fault(error: BaseException, *, trust: str, address: str) -> str | None:
    """The cause and remedy, if TLS will fail the same way next time. The arguments are the two remedies."""
    for cause in causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted ({cause.verify_message.rstrip('.')}); {trust}"
        if not isinstance(cause, ssl.SSLError) or isinstance(cause, _DROPPED):
            continue
        reason = (getattr(cause, "reason", None) or "").lower().replace("_", " ")
        if "certificate" in reason or "unknown ca" in reason:  # TLS 1.3 says this after the handshake.
            return f"it wants a client certificate that it trusts ({reason}); {address}"
        in_handshake = any(
            frame.f_code.co_name == "do_handshake" for frame, _ in traceback.walk_tb(cause.__traceback__)
        )
        if in_handshake and "eof" not in reason and "internal error" not in reason:
            return f"the TLS handshake fails ({reason or 'no reason given'}); {address}"
    return None
