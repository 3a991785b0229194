"""The ways to reach a repository, in the order in which they are tried."""

import os
import threading
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, count, islice
from operator import methodcaller
from urllib.parse import unquote, urlsplit

from resolver.manifest.clone_urls import SshAddress, usual_clone_url
from resolver.manifest.urls import host_of
from resolver.problems import Problem, SendlockError
from resolver.sources.git.connections import Connection, HttpConnection, Refused
from resolver.sources.git.protocol import Query, Refs
from resolver.sources.git.user_config import UserConfig, may_rewrite
from resolver.sources.http.client import Http, retrying
from resolver.sources.http.credentials import ANONYMOUS, Credential, forge_tokens, job_tokens
from resolver.sources.http.responses import Throttled, Transient

type _Failures = dict[Connection, Refused | Transient | SendlockError]

_OUT_OF_REACH = ("network", "private-address", "untrusted-certificate", "not-https", "not-allowed", "no-repository")


class Routes:
    """Puts a query to a repository by one route after another, and keeps to the one that works.

    The first route is a mirror, or else needs no program. The others are looked up only once it has failed.
    """

    def __init__(
        self, http: Http, config: UserConfig, repository: str, written: str, may_move_to: Callable[[str], bool]
    ) -> None:
        """`written` is the git URL by which a manifest names the repository, if it does."""
        self._url = url = usual_clone_url(repository)
        self._written = written
        self._http = http
        self._config = config
        self._may_move_to = may_move_to
        self.first = HttpConnection(http, url, next(forge_tokens(host_of(url)), ANONYMOUS), may_move_to)
        self._working: Connection | None = None
        """The connection that last gave an answer."""
        self._closed: Problem | None = None
        self._opening = threading.Lock()
        self._mirror = self._find_mirror()
        self._found: list[Connection] = []
        self._unfound = chain(self._to_rewritten(self._mirror) if self._mirror else (), [self.first], self._others())
        self._guard = threading.Lock()

    def _rewritten(self) -> str | None:
        return self._config.rewritten(self._written) or self._config.rewritten(self._url)

    def _has_dot_segments(self) -> bool:
        return ".." in f"{self._url}/{self._written}".split("/")

    def _find_mirror(self) -> str:
        """Return where `insteadOf` leads, unless that is SSH, which is slower than the host's https."""
        if self._has_dot_segments() or not self._config.once("rewrites", "", may_rewrite):
            return ""
        target = self._rewritten() or ""
        return target if target.startswith(("https://", "file://")) or os.path.isabs(target) else ""

    def refs_before_handshake(self) -> Refs | None:
        return None if self._mirror else self.first.refs_before_handshake()

    def ask[T](self, query: Query[T]) -> T:
        return self.use(lambda connection: connection.ask(query))

    def use[T](self, call: Callable[[Connection], T]) -> T:
        """Call with each route's connection, and back off only when none is left. Raises SendlockError."""
        # All threads share the search for the first route that opens, and its failure.
        with self._opening:
            if not (self._working or self._closed):
                try:
                    self._with_retries(methodcaller("open"))
                except SendlockError as failure:
                    self._closed = failure.problems[0]
        if self._closed:
            raise SendlockError(self._closed)
        return self._with_retries(call)

    def _with_retries[T](self, call: Callable[[Connection], T]) -> T:
        failures: _Failures = {}
        try:
            return retrying(self._url, lambda: self._try_each(call, failures))
        except SendlockError as failure:
            problem = failure.problems[0]
        if _are_refusals(failures) and problem.code != "invalid-token":
            problem = self._no_repository(failures)
        raise SendlockError(problem._replace(details=_outcomes(failures)) if len(failures) > 1 else problem)

    def _try_each[T](self, call: Callable[[Connection], T], failures: _Failures) -> T:
        failures.clear()
        unreachable: set[str] = set()
        for connection in self._in_turn():
            host = host_of(connection.url) if isinstance(connection, HttpConnection) else connection.label
            if connection in failures or host in unreachable:
                continue
            try:
                answer = call(connection)
            except (Refused, Throttled) as failure:
                failures[connection] = failure
            except (Transient, SendlockError) as failure:
                # Another credential would not mend this, but a mirror or SSH may, for a host that has never answered.
                is_final = isinstance(failure, SendlockError) and failure.problems[0].code not in _OUT_OF_REACH
                if is_final or self._working:
                    failures.clear()
                    raise
                failures[connection] = failure
                unreachable.add(host)
            else:
                self._working = connection
                return answer
        raise _deciding(failures)

    def _in_turn(self) -> Iterator[Connection]:
        if self._working:
            yield self._working
        for index in count():
            if index == len(self._found):
                with self._guard:
                    if index == len(self._found):
                        self._found += islice(self._unfound, 1)
            if index == len(self._found):
                return
            yield self._found[index]

    def _others(self) -> Iterator[Connection]:
        yield from self._with_each_credential(self._url, ANONYMOUS, tried={self.first.credential})
        if self._has_dot_segments():
            return
        if self._written.startswith("https://"):
            # A plain git server minds the case of a name, and adds no `.git` to it.
            yield from self._with_each_credential(self._written, ANONYMOUS, tried=set())
        if target := self._rewritten():
            yield from () if self._mirror else self._to_rewritten(target)
        elif address := SshAddress.parse(self._written) or SshAddress.usual_for(self._written or self._url):
            from resolver.sources.git.ssh import ProgramConnection, knows_host

            # A project's files do not choose whom to log in as. For any user but `git`, ssh's own settings do.
            address = address._replace(user="git" if address.user == "git" else "")
            if self._config.once(
                "known", f"{address.login}:{address.port}", partial(knows_host, address, self._config)
            ):
                yield ProgramConnection.over_ssh(address, self._http, self._config)

    def _to_rewritten(self, target: str) -> Iterator[Connection]:
        from resolver.sources.git.ssh import ProgramConnection

        if target.startswith(("https://", "http://")):
            yield from self._to_mirror(target)
        elif os.path.isabs(folder := target.removeprefix("file://")):
            folder = folder if os.path.isdir(folder) else folder.removesuffix(".git")
            yield ProgramConnection.on_disk(folder, self._http, self._config)
        elif address := SshAddress.parse(target):
            yield ProgramConnection.over_ssh(address, self._http, self._config)

    def _to_mirror(self, target: str) -> Iterator[HttpConnection]:
        parts = urlsplit(target)
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        first = ANONYMOUS
        if self._config.names_host(host_of(url)):
            self._http.trust(host_of(url))
            if parts.username:
                first = Credential.basic(
                    "the login in insteadOf", unquote(parts.username), unquote(parts.password or "")
                )
        for connection in self._with_each_credential(url, first, tried=set()):
            connection.label = f"at {host_of(url)} {connection.label}"
            yield connection

    def _with_each_credential(self, url: str, first: Credential, tried: set[Credential]) -> Iterator[HttpConnection]:
        host = host_of(url)
        for credential in chain([first], forge_tokens(host), job_tokens(host), self._config.logins(url)):
            if credential and credential not in tried:
                tried.add(credential)
                yield HttpConnection(self._http, url, credential, self._may_move_to)

    def _no_repository(self, failures: _Failures) -> Problem:
        # What the server says to a credential, such as that it needs SAML, tells more than what it says to a stranger.
        is_stranger = {each: isinstance(each, HttpConnection) and each.credential == ANONYMOUS for each in failures}
        telling = min(failures, key=is_stranger.__getitem__)
        how = "" if is_stranger[telling] else f" {telling.label}"
        message = f"cannot open the repository {self._url.removesuffix('.git')}{how} ({failures[telling]})"
        variable = {"github.com": "GH_TOKEN", "gitlab.com": "GITLAB_TOKEN"}.get(host_of(self._url))
        command = f"git ls-remote {self._written or self._url}"
        token = f"set {variable} to a token that can read it, or " if variable else ""
        hint = f"check the name; if the repository is private, {token}let `{command}` work with no prompt"
        return Problem("no-repository", message, hint=hint)


def _are_refusals(failures: _Failures) -> bool:
    return bool(failures) and all(isinstance(failure, Refused) for failure in failures.values())


def _outcomes(failures: _Failures) -> tuple[str, ...]:
    return tuple(
        f"{connection.label}: {failure.problems[0].message if isinstance(failure, SendlockError) else failure}"
        for connection, failure in failures.items()
    )


def _deciding(failures: _Failures) -> Transient | SendlockError:
    """Return the failure that says whether to try again: any that may pass, or else the first that is final."""
    for failure in failures.values():
        if isinstance(failure, Transient):
            return failure
    for failure in failures.values():
        if isinstance(failure, SendlockError):
            return failure
    if all(isinstance(failure, Refused) and failure.may_pass for failure in failures.values()):
        return Transient("every route is refused")
    return SendlockError(Problem("no-repository", "every route is refused"))
