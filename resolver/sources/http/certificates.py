"""The certificate authorities that we trust, and why a certificate is refused."""

import os
import ssl
import sys
from glob import iglob

from resolver.problems import SendlockError, error
from resolver.sources.http.responses import TimedSocket

HAS_NATIVE_STORE = sys.platform in ("darwin", "win32")

_SYSTEM_FOLDER = "/etc/ssl/certs"
_SYSTEM_FILES = ("/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem", "/etc/ssl/certs/ca-certificates.crt")
# OpenSSL's X509_V_ERR_ numbers.
_OUT_OF_DATE = (9, 10)
_FOR_ANOTHER_HOST = (62, 64)
_ONLY_WHEN_STRICT = (78, *range(80, 95))


def trusting_context() -> ssl.SSLContext:
    """Return a context that trusts the system's authorities, and those that the environment adds."""
    context = _native_context() if HAS_NATIVE_STORE else _openssl_context()
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if os.environ.get("SENDLOCK_X509_STRICT") != "0":
        context.verify_flags |= ssl.VERIFY_X509_STRICT
    file, folder = os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None
    try:
        if file or folder:
            context.load_verify_locations(file, folder)
    except OSError as failure:
        hint = "point SSL_CERT_FILE at a PEM file, or unset it"
        raise error("network", f"cannot load the trusted certificates: {failure}", hint=hint) from None
    return context


def _native_context() -> ssl.SSLContext:
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # truststore verifies in a socket class of its own, so ours must extend that one.
    context._ctx.sslsocket_class = type("TimedNativeSocket", (TimedSocket, context._ctx.sslsocket_class), {})
    return context


def _openssl_context() -> ssl.SSLContext:
    """Load the system's files directly. truststore would parse them again for each connection, one at a time."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.sslsocket_class = TimedSocket
    built_in = ssl.get_default_verify_paths()
    # From a folder of hashed names, OpenSSL reads only the authority that it needs.
    if folders := [each for each in (_SYSTEM_FOLDER, built_in.openssl_capath) if any(iglob("*.0", root_dir=each))]:
        context.load_verify_locations(capath=os.pathsep.join(folders))
    elif file := next(filter(os.path.isfile, (*_SYSTEM_FILES, built_in.openssl_cafile)), None):
        context.load_verify_locations(file)
    else:
        import certifi

        context.load_verify_locations(certifi.where())
    return context


def refused_certificate(host: str, failure: ssl.SSLCertVerificationError) -> SendlockError:
    code, verdict = getattr(failure, "verify_code", 0), "is not trusted"
    if code in _ONLY_WHEN_STRICT:
        verdict = "or of its authority fails the strict check of RFC 5280"
        hint = "have it issued again; until then, SENDLOCK_X509_STRICT=0 checks it as git and curl do"
    elif code in _OUT_OF_DATE:
        hint = "check this machine's clock, or have the certificate renewed"
    elif code in _FOR_ANOTHER_HOST:
        hint = "use the host name that the certificate was issued for"
    else:
        hint = "add your organisation's authority to the system's store, or set SSL_CERT_FILE to its PEM file"
    reason = getattr(failure, "verify_message", failure)
    return error("untrusted-certificate", f"the certificate of {host} {verdict}: {reason}", hint=hint)
