"""Throw-away certificates, made by the openssl program."""

import shutil
import ssl
import subprocess

import pytest


class Certificate:
    """Self-signed, at `path`. `names` is a subjectAltName: "DNS:localhost,IP:127.0.0.1"."""

    def __init__(self, folder, names):
        if not shutil.which("openssl"):
            pytest.skip("openssl is not installed")
        self.path, self.key_path = folder / "certificate.pem", folder / "key.pem"
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-days", "2", "-subj", "/CN=test", "-addext", f"subjectAltName={names}",
             "-out", self.path, "-keyout", self.key_path], check=True, capture_output=True)

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.path, self.key_path)
        return context
