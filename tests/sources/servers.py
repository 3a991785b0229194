"""A real sshd and a real Gitea, on loopback."""

import getpass
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from tests.sources.oci.samples import require
from tests.support.certificates import AUTHORITY
from tests.support.repository import GIT_ENV

SSHD = "/usr/sbin/sshd"
GITEA_USER, GITEA_PASSWORD = "wren", "invented-password"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, port, log, **popen):
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output, **popen) as server:
        try:
            for _ in range(1200):
                assert server.poll() is None, log.read_text()
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield
        finally:
            server.kill()


class Sshd:
    """Serves the repositories under `folder / "served"` to one key, and runs nothing but `git-upload-pack`."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.port = free_port()
        self.served = folder / "served"

    @contextmanager
    def running(self):
        require(SSHD, "ssh", "ssh-keygen")
        folder = self.folder
        self.served.mkdir()
        for key in ("host", "user", "stranger"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{self.port} {(folder / 'host.pub').read_text()}")
        settings = [
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {folder}/host",
            f"AuthorizedKeysFile {folder}/user.pub",
            f'ForceCommand cd {self.served} && exec git-shell -c "$SSH_ORIGINAL_COMMAND"',
            *("PidFile none", "StrictModes no", "UsePAM yes", "AuthenticationMethods publickey"),
            *("DisableForwarding yes", "AcceptEnv GIT_PROTOCOL"),
        ]
        (folder / "sshd_config").write_text("\n".join(settings) + "\n")
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        with serving([SSHD, "-D", "-e", "-f", folder / "sshd_config"], self.port, folder / "log"):
            yield self

    def command(self, key="user", known_hosts="known_hosts", port=None):
        """An ssh that takes every host name to this server."""
        options = {
            "HostName": "127.0.0.1",
            "User": getpass.getuser(),
            "IdentityFile": self.folder / key,
            "IdentitiesOnly": "yes",
            "UserKnownHostsFile": self.folder / known_hosts,
            "GlobalKnownHostsFile": os.devnull,
        }
        config = self.folder / f"config-{port}"
        config.write_text(f"Port {port or self.port}\n")
        return f"ssh -F {config} " + " ".join(f"-o{name}={value}" for name, value in options.items())

    @property
    def logins(self):
        return (self.folder / "log").read_text().count("Accepted publickey")


_GITEA_SETTINGS = """\
RUN_USER = {user}
[server]
PROTOCOL = https
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = https://127.0.0.1:{port}/
CERT_FILE = {folder}/server.pem
KEY_FILE = {folder}/server.pem
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[repository]
ENABLE_PUSH_CREATE_USER = true
DISABLE_MIGRATIONS = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[openid]
ENABLE_OPENID_SIGNIN = false
ENABLE_OPENID_SIGNUP = false
""" + "".join(
    f"[{feature}]\nENABLED = false\n"
    for feature in ("cron.update_checker", "mirror", "mailer", "federation", "actions", "packages", "oauth2")
)


class Gitea:
    """A Gitea with one user, and with every feature that would call out switched off."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.port = free_port()
        self.host = f"127.0.0.1:{self.port}"

    @contextmanager
    def running(self):
        require("gitea")
        folder = self.folder
        AUTHORITY.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        AUTHORITY.cert_pem.write_to_path(folder / "authority.pem")
        # Gitea refuses to run as root, so root runs it as nobody, who must then be able to reach the folder.
        user = "nobody" if os.geteuid() == 0 else None
        (folder / "app.ini").write_text(
            _GITEA_SETTINGS.format(user=user or getpass.getuser(), port=self.port, folder=folder)
        )
        if user:
            subprocess.run(["chown", "-R", user, folder], check=True)
        popen = {"user": user, "cwd": folder, "env": {"PATH": os.environ["PATH"], "HOME": str(folder)}}
        popen["env"]["USER"] = user or getpass.getuser()
        gitea = ["gitea", "--work-path", folder, "--config", folder / "app.ini"]
        account = ["--username", GITEA_USER, "--password", GITEA_PASSWORD, "--email", "wren@example.test"]
        for arguments in (["migrate"], ["admin", "user", "create", *account, "--must-change-password=false"]):
            done = subprocess.run([*gitea, *arguments], capture_output=True, check=False, **popen)
            assert done.returncode == 0, done.stdout + done.stderr
        with serving([*gitea, "web"], self.port, folder / "log", **popen):
            yield self

    def push(self, repo, name, *, private=False):
        """Publish a forge's repository here as `wren/NAME`."""
        url = f"https://{GITEA_USER}:{GITEA_PASSWORD}@{self.host}/{GITEA_USER}/{name}.git"
        env = GIT_ENV | {"GIT_SSL_CAINFO": str(self.folder / "authority.pem")}
        command = ["git", "push", "-q", "-o", f"repo.private={str(private).lower()}", "--tags", url, "main"]
        subprocess.run(command, cwd=repo.path, env=env, check=True)
