import pytest


@pytest.fixture
def saved(tmp_path):
    def save(content, encoding="utf-8", name="f"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return path

    return save
