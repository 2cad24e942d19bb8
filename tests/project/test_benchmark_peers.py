import numpy as np
import pytest

from benchmarks.peers import PEERS, numpy_images, opencv_images
from benchmarks.window_peers import NAMES, contenders_for

from ..exact import moving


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


@pytest.mark.needs("bottleneck", "numbagg")
@pytest.mark.parametrize("kind", [{"window": 9}, {"window": None}, {"halflife": 4}], ids=str)
@pytest.mark.filterwarnings("ignore")
def test_the_peers_for_windows_are_used_rightly(rng, kind):
    X = rng.normal(size=(50, 2))
    expected = np.column_stack([moving(x, ddof=1, **kind)[0] for x in X.T])
    contenders = contenders_for(X, ddof=1, **kind)
    assert set(NAMES) - set(contenders) == ({"bottleneck"} if "halflife" in kind else set())
    for call in contenders.values():
        np.testing.assert_allclose(np.asarray(call())[1:], expected[1:], atol=1e-9)
