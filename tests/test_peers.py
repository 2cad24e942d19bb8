import numpy as np
import pytest

from benchmarks.peers import PEERS


@pytest.mark.parametrize("peer", PEERS, ids=lambda peer: peer.label)
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.filterwarnings("ignore")
def test_each_peer_of_the_benchmarks_is_used_rightly(rng, peer, order):
    if not peer.installed:
        pytest.skip(f"could not import {peer.module!r}")
    X = np.array(rng.normal(5, 2, (200, 7)), order=order)
    expected = (X - X.mean(0)) / X.std(0, ddof=peer.ddof)
    np.testing.assert_allclose(np.asarray(peer.prepare(X)()), expected, atol=1e-7)
