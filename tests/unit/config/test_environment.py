import pytest

from scenetree.config.environment import get_cache_directory, load_environment
from scenetree.errors import ParameterError


@pytest.mark.parametrize(
    ("name", "value"),
    [("SCENETREE_JOBS", value) for value in ("many", "0", "1.5")]
    + [("SCENETREE_CACHE_GB", value) for value in ("20GB", "-1", "nan", "inf")],
)
def test_invalid_value_is_reported(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ParameterError, match=f"{name} must be .* or more; got '{value}'"):
        load_environment()


def test_empty_variable_gives_default(monkeypatch):
    monkeypatch.setenv("SCENETREE_JOBS", "")
    monkeypatch.setenv("SCENETREE_CACHE_GB", "")
    environment = load_environment()
    assert environment.job_count >= 1
    assert environment.cache_gigabytes == 20


def test_relative_cache_path_starts_at_dvc_root(tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    monkeypatch.setenv("SCENETREE_CACHE", "cache")
    assert get_cache_directory() == tmp_path / "cache"
