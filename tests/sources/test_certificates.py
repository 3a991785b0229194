"""Which authorities are trusted, and what a refused certificate is told."""

import datetime
import shutil
import ssl
import subprocess

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from resolver.sources.http import certificates
from tests.agents.helpers import error_of
from tests.sources.oci.samples import require
from tests.support import server, skill
from tests.support.certificates import AUTHORITY


@pytest.fixture(autouse=True)
def kit(forge, project):
    forge.repo("acme/kit").commit({"s/SKILL.md": skill("s")})
    project.write({"../sendlock.yaml": "skills: [acme/kit/s]\n"})


def test_the_environment_adds_to_the_systems_store(forge, project, tmp_path, monkeypatch):
    require("openssl")
    (system := tmp_path / "certs").mkdir()
    shutil.copy(forge.env["SSL_CERT_FILE"], system)
    subprocess.run(["openssl", "rehash", system], check=True)
    trustme.CA().cert_pem.write_to_path(other := tmp_path / "other.pem")
    env = {"SSL_CERT_FILE": str(other)}
    assert error_of(project, env=env)["code"] == "untrusted-certificate"

    monkeypatch.setattr(certificates, "_SYSTEM_FOLDER", str(system))
    project.run("lock", env=env)


def test_truststore_checks_certificates_where_the_store_is_native(project, monkeypatch):
    monkeypatch.setattr(certificates, "HAS_NATIVE_STORE", True)
    assert error_of(project, env={"SSL_CERT_FILE": None})["code"] == "untrusted-certificate"
    project.run("lock")


def test_the_strict_check_is_named_and_can_be_lifted(project, tmp_path):
    true = x509.load_pem_x509_certificate(AUTHORITY.cert_pem.bytes())
    key = serialization.load_pem_private_key(AUTHORITY.private_key_pem.bytes(), None)
    lax = x509.CertificateBuilder(
        true.issuer, true.subject, true.public_key(), 1, true.not_valid_before_utc, true.not_valid_after_utc
    )
    for extension in true.extensions:
        lax = lax.add_extension(extension.value, critical=False)
    (file := tmp_path / "lax.pem").write_bytes(lax.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))

    problem = error_of(project, env={"SSL_CERT_FILE": str(file)})

    assert problem["message"].endswith("strict check of RFC 5280: Basic Constraints of CA cert not marked critical")
    assert "SENDLOCK_X509_STRICT=0" in problem["hint"]
    project.run("lock", env={"SSL_CERT_FILE": str(file), "SENDLOCK_X509_STRICT": "0"})


@pytest.mark.parametrize(
    ("host", "year", "hint"), [("github.com", 2020, "renewed"), ("other.example.test", 2999, "issued for")]
)
def test_a_certificate_of_a_trusted_authority_gets_its_own_hint(project, monkeypatch, host, year, hint):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert(host, not_after=datetime.datetime(year, 1, 1, tzinfo=datetime.UTC)).configure_cert(context)
    monkeypatch.setattr(server, "server_context", lambda *hosts: context)
    assert hint in error_of(project)["hint"]
