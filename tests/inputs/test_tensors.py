import numpy as np
import pytest

import fastnorm

from ..helpers import skip_before

torch = pytest.importorskip("torch")


@pytest.fixture
def images():
    return torch.rand(4, 3, 8, 9, generator=torch.Generator().manual_seed(0))


def expected(images):
    axes = (0, 2, 3)
    images = images.double()
    return (images - images.mean(axes, keepdim=True)) / images.std(axes, correction=0, keepdim=True)


def test_tensors_come_back_as_tensors(images):
    pixels = (images * 255).to(torch.uint8).contiguous(memory_format=torch.channels_last)
    Z = fastnorm.standardize(pixels, axis=(0, 2, 3), dtype=torch.float32)
    torch.testing.assert_close(Z, expected(pixels).float(), check_stride=True)


def test_in_place_is_seen_by_autograd(images):
    right = expected(images).float()
    loss = (torch.ones(1, requires_grad=True) * images).sum()
    assert fastnorm.standardize(images, axis=(0, 2, 3), out=images) is images
    torch.testing.assert_close(images, right)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_in_place_in_inference_mode():
    with torch.inference_mode():
        x = torch.tensor([1.0, 3.0])
    assert fastnorm.standardize(x, out=x).tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("tensor", "cause"),
    [
        (torch.ones(3, requires_grad=True), "detach"),
        (torch.ones(3, device="meta"), r"\.cpu\(\)"),
        (torch.ones(3).to(torch.float8_e5m2), "float8"),
        (torch.ones(3, dtype=torch.complex64), "complex"),
        (torch.ones(3).to_sparse(), "dense"),
    ],
)
def test_refused_tensors(tensor, cause):
    with pytest.raises(TypeError, match=cause):
        fastnorm.fit(tensor)
    with pytest.raises(TypeError, match=cause):
        fastnorm.standardize(np.ones(3), out=tensor)


def test_a_data_loader(images):
    result = fastnorm.stats_from_batches(torch.utils.data.DataLoader(images, 3), axis=(0, 2, 3))
    np.testing.assert_allclose(result.mean, images.double().mean((0, 2, 3)).numpy())


def test_a_loader_of_pairs():
    x = torch.tensor([10.0, 20, 30, 40])
    for inputs in (x, x[:, None]):
        loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(inputs, 0 * x), 2)
        with pytest.raises(ValueError, match="key="):
            fastnorm.stats_from_batches(loader, axis=None)
        assert fastnorm.stats_from_batches(loader, axis=None, key=0).mean == 25
    with pytest.raises(TypeError, match="DataLoader.*stats_from_batches"):
        fastnorm.fit(loader)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("record", [torch.jit.trace, torch.export.export])
def test_tracing_is_refused(record):
    class Model(torch.nn.Module):
        def forward(self, x):
            return fastnorm.Scaler(0, 2).transform(x)

    if record is torch.export.export:
        skip_before(torch, "2.8", "refuses in its own words")
    with pytest.raises(TypeError, match="to_torch"):
        record(Model(), (torch.ones(3),))


def test_a_tensor_can_still_be_resized():
    x = torch.ones(3)
    fastnorm.Scaler(0, 2).transform(x), fastnorm.stats(x)
    assert x.resize_(100).shape == (100,)


def test_bfloat16(images):
    x = images.bfloat16()
    right = expected(x).bfloat16()
    for Z in (
        fastnorm.standardize(x, axis=(0, 2, 3)),
        fastnorm.fit(x, axis=(0, 2, 3)).transform(x.float(), dtype=torch.bfloat16),
        fastnorm.standardize(x, axis=(0, 2, 3), out=x),
    ):
        torch.testing.assert_close(Z, right, rtol=0, atol=0)


def test_a_fitted_scaler_in_place_is_seen_by_autograd():
    x = torch.ones(3)
    loss = (torch.ones(1, requires_grad=True) * x).sum()
    assert fastnorm.Scaler(0, 2).transform(x, out=x) is x and x.tolist() == [0.5] * 3
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_zscore_gives_an_array_as_scipy_does():
    result = fastnorm.zscore(torch.tensor([1.0, 3]))
    assert type(result) is np.ndarray and result.dtype == np.float32 and result.tolist() == [-1, 1]


def test_tensors_without_storage():
    scaler, x = fastnorm.Scaler(0, 2), torch.arange(4.0)
    freed, shrunk, leaf = x.clone(), x.clone(), x.clone().requires_grad_()
    freed.untyped_storage().resize_(0), shrunk.untyped_storage().resize_(8)
    (zeros,) = torch.autograd.grad(torch.sgn(leaf).sum(), leaf)
    for call in (scaler.transform, fastnorm.stats, lambda out: scaler.transform(x, out=out)):
        for tensor in (freed, shrunk, zeros):
            with pytest.raises(TypeError, match="cannot view"):
                call(tensor)
    for work in (scaler.transform, lambda x: scaler.transform(x[1:])):
        for wrap in (torch.func.functionalize, torch.func.vmap):
            with pytest.raises(TypeError, match="to_torch"):
                wrap(work)(torch.ones(3, 4))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scale", [fastnorm.Scaler(0, 2).transform, fastnorm.standardize])
def test_other_tracers_are_refused(scale):
    from torch.autograd import forward_ad
    from torch.fx.experimental.proxy_tensor import make_fx

    x = torch.tensor([1.0, 3])
    for mode in ("real", "fake", "symbolic"):
        with pytest.raises(TypeError, match="to_torch"):
            make_fx(lambda x: scale(x), tracing_mode=mode)(x)
    with pytest.raises(TypeError, match="to_torch"):
        torch.fx.symbolic_trace(lambda x: scale(x))
    expected = scale(x)
    with forward_ad.dual_level():
        assert torch.equal(scale(x), expected)
        with pytest.raises(TypeError, match="to_torch"):
            scale(forward_ad.make_dual(x, x))
