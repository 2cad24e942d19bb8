import pytest

from fastnorm._sources.stores import boxes

from .files import PIECE_BYTES


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(boxes, "PIECE_BYTES", PIECE_BYTES)
