"""Downloads of an encoder, with a stub in place of the hub."""

import selectors
import socket

import huggingface_hub
import pytest
from huggingface_hub import constants

from scenetree.errors import ParameterError
from scenetree.features.encoders.checkpoint import find_checkpoint


@pytest.mark.parametrize("name", ["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"])
def test_timeout_of_years_does_not_overflow_and_error_keeps_its_cause(monkeypatch, name):
    def download_snapshot(*arguments, **options):
        first, second = socket.socketpair()
        with first, second, selectors.DefaultSelector() as selector:  # as httpcore2 waits for a connection
            selector.register(first, selectors.EVENT_WRITE)
            selector.select(getattr(constants, name))
        raise ConnectionResetError

    monkeypatch.setattr(constants, name, 1_500_000_000)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download_snapshot)
    with pytest.raises(ParameterError, match=r"cannot download a/b \(ConnectionResetError\)") as error:
        find_checkpoint("a/b", "main")
    assert isinstance(error.value.__cause__, ConnectionResetError)
