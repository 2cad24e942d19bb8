import numpy as np
import pytest

from benchmarks.peers import PEERS, numpy_images, opencv_images


@pytest.mark.parametrize("peer", PEERS, ids=lambda peer: peer.label)
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.filterwarnings("ignore")
def test_each_peer_of_the_benchmarks_is_used_rightly(rng, peer, order):
    if not peer.installed:
        pytest.skip(f"could not import {peer.module!r}")
    X = np.array(rng.normal(5, 2, (200, 7)), order=order)
    expected = (X - X.mean(0)) / X.std(0, ddof=peer.ddof)
    np.testing.assert_allclose(np.asarray(peer.prepare(X)()), expected, atol=1e-7)


@pytest.mark.needs("cv2")
def test_the_peers_for_images_are_used_rightly(rng):
    images, axis = rng.integers(0, [256, 100, 10], (4, 5, 6, 3), np.uint8), (0, 1, 2)
    expected = (images - images.mean(axis)) / images.std(axis)
    for call in opencv_images(images), numpy_images(images, axis):
        np.testing.assert_allclose(call(), expected, atol=1e-5)
