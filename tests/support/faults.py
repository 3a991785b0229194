"""Faults for `Forge.inject`. A fault is any function from the true reply to the one that is sent."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from .messages import Reply

Fault = Callable[[Reply], Reply]


def status(code: int, headers: Mapping[str, str] | None = None, body: bytes = b"") -> Fault:
    return lambda _: Reply(code, body, headers or {})


def redirect(url: str, code: int = 302) -> Fault:
    return status(code, {"Location": url})


def body(content: bytes) -> Fault:
    """The true status and headers with other content."""
    return lambda reply: replace(reply, body=content)


def reset(reply: Reply) -> Reply:
    """The connection is reset in place of an answer."""
    return replace(reply, delivery="reset")


def cut_off(reply: Reply) -> Reply:
    """The whole length is promised, and the connection closes after half."""
    return replace(reply, delivery="cut off")


def endless(reply: Reply) -> Reply:
    """The body is followed by padding until the client hangs up."""
    return replace(reply, delivery="endless")
