import pytest

from fastnorm._sources.stores import regions

from .files import PIECE_BYTES


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(regions, "PIECE_BYTES", PIECE_BYTES)
