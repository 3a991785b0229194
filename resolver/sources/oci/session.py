"""Requests to one repository of a registry, answering its challenges. A login goes to it and its token service."""

import json
import re
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from urllib.parse import urlencode, urlsplit

from resolver.problems import Problem, Problems, SendlockError, error
from resolver.sources.http.addresses import is_loopback
from resolver.sources.http.client import Http, Reply
from resolver.sources.oci.logins import Login, find_login
from resolver.sources.oci.references import Reference

_MAX_ANSWER_BYTES = 1 << 20
_PARAMETER = r'([\w-]+)\s*=\s*(?:"([^"]*)"|([^\s,]*))'


def with_query(url: str, fields: list[tuple[str, str]]) -> str:
    """Append fields to a URL's query. The rest stays as it is, since it may be signed."""
    return f"{url}{'&' if '?' in url else '?'}{urlencode(fields)}"


class Session:
    """The scheme and the authorization in use with one registry. Threads may share a session."""

    def __init__(self, http: Http, reference: Reference, warnings: Problems, *, push: bool) -> None:
        self._http = http
        self._reference = reference
        self._warnings = warnings
        self._push = push
        # Whoever pulls has the origin to fall back on, and should not wait long to do so.
        self._retries = None if push else 1
        self._scheme = "https"
        self._authorization = ""
        self._guard = threading.Lock()
        self._login_failure: SendlockError | None = None

    def url(self, path: str) -> str:
        return f"{self._scheme}://{self._reference.api_host}/v2/{self._reference.repository}/{path}"

    def request(
        self,
        method: str,
        target: str,
        *,
        headers: Mapping[str, str] = {},
        body: bytes = b"",
        limit: int = _MAX_ANSWER_BYTES,
        read: Callable[[Reply], Reply] = lambda reply: reply,
    ) -> Reply:
        """Send a request, and log in if asked. `target` is a path below the repository, or a URL from the registry."""

        def send(authorization: str) -> Reply:
            url = target if "://" in target else self.url(target)
            own = {"Authorization": authorization} if authorization and self._is_registry(url) else {}
            return self._http.request(
                method,
                url,
                read,
                headers={**headers, **own},
                body=body,
                limit=limit,
                may_follow=lambda target: True,
                retries=self._retries,
            )

        tried = self._authorization
        try:
            reply = send(tried)
        except SendlockError as failure:
            if failure.problems[0].code != "not-https" or not is_loopback(urlsplit(self.url("")).hostname or ""):
                raise
            self._scheme = "http"
            reply = send(tried)
        # A challenge from blob storage could name any token service.
        if reply.status == 401 and self._is_registry(reply.url) and self._log_in(reply, tried):
            reply = send(self._authorization)
        self._pass_on_warnings(reply)
        return reply

    def refusal(self, reply: Reply, action: str) -> SendlockError:
        host = self._reference.host
        message = f"{host} answers HTTP {reply.status} when asked to {action}{_reason_in(reply)}"
        if reply.status not in (401, 403):
            return error("registry", message, hint="check the address, and what the registry allows in this repository")
        if self._login_failure:
            return self._login_failure
        whose = f"the login from {self._login.source} was refused" if self._login else "no login was found"
        hint = f"{whose}; run `docker login {host}` or `podman login {host}`"
        return error("registry-login", message, hint=f"{hint} as a user who may {'push' if self._push else 'pull'}")

    def _pass_on_warnings(self, reply: Reply) -> None:
        for text in re.findall(r'299 - "([^"]*)"', reply.headers.get("warning", "")[:4096]):
            note = Problem("registry", f"{self._reference.host} says: {text}", severity="note")
            with self._guard:
                if note not in self._warnings:
                    self._warnings.append(note)

    def _is_registry(self, url: str) -> bool:
        origin = "/".join(url.split("/")[:3]).lower().removesuffix(":443")
        return origin == f"{self._scheme}://{self._reference.api_host}".removesuffix(":443")

    @cached_property
    def _login(self) -> Login | None:
        """The user's login. A broken auth file is reported only if the registry refuses anonymous requests."""
        try:
            return find_login(self._reference)
        except SendlockError as failure:
            self._login_failure = failure
            return None

    def _log_in(self, reply: Reply, tried: str) -> bool:
        """Answer a challenge, and return whether the authorization is new. Only one refused thread logs in."""
        challenge = reply.headers.get("www-authenticate", "")
        with self._guard:
            if self._authorization == tried:
                if bearer := re.search(r"(?i)(?:^|,)\s*bearer\s+(.*)", challenge):
                    found = reversed(re.findall(_PARAMETER, bearer[1]))
                    token = self._token({name.lower(): quoted or bare for name, quoted, bare in found})
                    self._authorization = f"Bearer {token}"
                elif self._login and re.search(r"(?i)\bbasic\b", challenge):
                    self._authorization = self._login.basic
            return self._authorization != tried

    def _token(self, challenge: Mapping[str, str]) -> str:
        reply = self._ask_for_token(challenge, self._login)
        if reply.status in (400, 401, 403) and self._login and not self._push:
            # An expired login should not keep anyone from a public bundle.
            reply = self._ask_for_token(challenge, None)
        if reply.status != 200:
            raise self.refusal(reply._replace(body=b""), "issue a token")
        try:
            answer = json.loads(reply.body)
            if re.fullmatch("[!-~]+", token := answer.get("token") or answer["access_token"]):
                return str(token)
        except ValueError, TypeError, LookupError, AttributeError, RecursionError:
            pass
        raise self.refusal(reply._replace(body=b""), "issue a token, but sends none")

    def _ask_for_token(self, challenge: Mapping[str, str], login: Login | None) -> Reply:
        wanted = f"repository:{self._reference.repository}:{'pull,push' if self._push else 'pull'}"
        scopes = dict.fromkeys([wanted, *challenge.get("scope", "").split()])
        fields = [("service", challenge["service"])] if "service" in challenge else []
        method, url, body = "GET", challenge.get("realm", ""), b""
        if login and login.is_refresh_token:
            fields += [("grant_type", "refresh_token"), ("refresh_token", login.secret), ("client_id", "sendlock")]
            method, body = "POST", urlencode([*fields, ("scope", " ".join(scopes))]).encode()
            headers = {"Content-Type": "application/x-www-form-urlencoded"}
        else:
            url = with_query(url, [*fields, *(("scope", scope) for scope in scopes)])
            headers = {"Authorization": login.basic} if login else {}
        return self._http.request(
            method, url, lambda reply: reply, headers=headers, body=body, limit=_MAX_ANSWER_BYTES, retries=self._retries
        )


def _reason_in(reply: Reply) -> str:
    try:
        first = json.loads(reply.body)["errors"][0]
        detail = first.get("detail") or ""
        words = (first.get("message") or first["code"], detail if isinstance(detail, str) else json.dumps(detail))
        return "".join(f": {each}" for each in words if each)[:500]
    except ValueError, TypeError, LookupError, AttributeError, RecursionError:
        return ""
