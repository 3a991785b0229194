"""One throwaway certificate authority for the process, which vouches for any host."""

import ssl
from functools import cache

import trustme

AUTHORITY = trustme.CA()


@cache
def server_context(*hosts: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert(*hosts).configure_cert(context)
    return context
