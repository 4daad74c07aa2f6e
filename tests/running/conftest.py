import pytest


@pytest.fixture(autouse=True)
def _no_certificate_file(monkeypatch):
    """Each client would read all of it, which is half of a short run, and none uses TLS."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
