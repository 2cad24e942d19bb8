import copy
import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastnorm

from .helpers import assert_strictly_close, modules_named, run_python, skip_before

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

EPS = np.finfo(np.float32).eps
METHODS = [
    {},
    {"clip": 1.2},
    {"method": "minmax"},
    {"method": "minmax", "feature_range": (-1000, 3000), "clip": True},
    {"method": "maxabs", "clip": True},
    {"method": "robust"},
    {"method": "mad"},
    {"method": "minmax", "quantile_range": (10, 80), "clip": True},
    {"winsorize": (10, 80)},
]


@pytest.mark.parametrize("options", METHODS, ids=str)
@pytest.mark.parametrize("axis", [0, 1, (0, 2), (0, 1), (1, 2), None], ids=str)
@pytest.mark.parametrize("offset", [0, 1e6])
def test_agrees_with_transform(rng, options, axis, offset):
    train, X = rng.normal(offset, 2, (2, 9, 5, 5))
    scaler = fastnorm.fit(train, axis=axis, **options)
    module, first = scaler.to_torch(), 0 if axis is None else np.min(axis)
    for x in (X.astype("f4"), X.astype("f4").take(1, first), X):
        Z, expected = module(torch.from_numpy(x)), scaler.transform(x)
        ends = 1 if x.dtype == "f4" else 1000  # in float64, `transform` itself rounds by the range
        tolerance = 3 * np.finfo(x.dtype).eps
        assert_strictly_close(Z.numpy(), expected, tolerance, tolerance * ends)
        restored = scaler.inverse_transform(Z.numpy())
        assert_allclose(module.inverse(Z).numpy(), restored, tolerance, 9 * tolerance)


def test_types(rng):
    images = torch.from_numpy(rng.integers(0, 256, (4, 3, 5, 5), "u1"))
    scaler = fastnorm.fit(images, axis=(0, 2, 3))
    torch.testing.assert_close(scaler.to_torch()(images), scaler.transform(images, dtype="f4"))
    for x in (torch.tensor([2**40, 2**40 + 2]), torch.tensor([1e200, 3e200], dtype=torch.float64)):
        assert fastnorm.fit(x).to_torch()(x).tolist() == pytest.approx([-1, 1])
    with pytest.raises(ValueError, match="with_axis"):
        scaler.to_torch()(images.permute(0, 2, 3, 1))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_casting_the_model_leaves_the_statistics(dtype):
    scaler = fastnorm.Scaler([1024.3, 1e6], [0.5, 1e6])
    model = torch.nn.Sequential(scaler.to_torch(), torch.nn.Identity()).to(dtype)
    x = torch.tensor([[1024, 0]], dtype=dtype)
    assert torch.equal(model(x), torch.tensor([[-0.6, -1]], dtype=dtype))
    assert torch.equal(model.float()(x.float()), scaler.to_torch()(x.float()))
    assert model.to("meta")(torch.ones(3, 2, device="meta")).is_meta


def test_gradients():
    module = fastnorm.fit([[0, 0], [2, 8]], method="minmax", feature_range=(-1, 1)).to_torch()
    x = torch.tensor([[0.0, 8], [2, 3]], requires_grad=True)
    module(x).sum().backward()
    assert x.grad.tolist() == [[1, 0.25]] * 2 and not list(module.parameters())


def test_checkpoints(rng):
    X = rng.normal(5, 2, (20, 3))
    scaler, x = (
        fastnorm.fit(X, method="minmax", feature_range=(2, 3), clip=True),
        torch.randn(9, 3) * 9,
    )
    module, file = scaler.to_torch(), io.BytesIO()
    torch.save({"model": module.state_dict(), "scaler": scaler.to_dict()}, file)
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    blank = fastnorm.Scaler(np.zeros(3), 1).to_torch()
    blank.load_state_dict(loaded["model"])
    for found in (
        blank,
        fastnorm.from_dict(loaded["scaler"]).to_torch(),
        pickle.loads(pickle.dumps(module)),
    ):
        assert torch.equal(found(x), module(x))
    assert modules_named(module) == {"fastnorm"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("way", ["trace", "export", "onnx", "traced onnx"])
@pytest.mark.parametrize("options", [METHODS[0], METHODS[3]], ids=str)
def test_exported_models_take_other_inputs(rng, tmp_path, way, options):
    train, X = rng.normal(1e5, 2, (2, 7, 3, 4, 4))
    scaler, X = fastnorm.fit(train, axis=(0, 2, 3), **options), X.astype("f4")
    model, example = scaler.to_torch().eval(), (torch.zeros(2, 3, 4, 4),)
    dynamic = ({0: torch.export.Dim("batch")},)
    if way == "trace":
        found = torch.jit.trace(model, example)(torch.from_numpy(X))
    elif way == "export":
        found = torch.export.export(model, example, dynamic_shapes=dynamic).module()(
            torch.from_numpy(X)
        )
    else:
        skip_before(torch, "2.5", "has no dynamo=")
        runtime, path = pytest.importorskip("onnxruntime"), tmp_path / "model.onnx"
        how = (
            {"dynamic_shapes": dynamic} if way == "onnx" else {"dynamic_axes": {"x": {0: "batch"}}}
        )
        torch.onnx.export(model, example, path, input_names=["x"], dynamo=way == "onnx", **how)
        (found,) = runtime.InferenceSession(path).run(None, {"x": X})
    assert_allclose(np.asarray(found), scaler.transform(X), 3 * EPS, 3 * EPS)


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8"])
def test_wide_integers(dtype):
    x = torch.from_numpy(np.arange(5, dtype=dtype) + 1_700_000_000)
    assert_allclose(fastnorm.fit(x).to_torch()(x), np.arange(-2, 3) / 2**0.5, EPS)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_buffers_cast_from_outside(dtype):
    X = np.array([[1e8], [1e8 + 2]]) if dtype is torch.float32 else np.array([[1000.0], [1002]])
    module, blank = fastnorm.fit(X).to_torch(), fastnorm.Scaler([0], 1).to_torch()
    checkpoint = {name: value.to(dtype) for name, value in module.state_dict().items()}
    if dtype is torch.float32:
        blank.load_state_dict(checkpoint)
        assert blank(torch.from_numpy(X)).tolist() == [[-1], [1]]
    else:
        with pytest.raises(RuntimeError, match="buffers were cast to"):
            blank.load_state_dict(checkpoint)
    for buffer in module.buffers():
        buffer.data = buffer.to(dtype)  # as FSDP does
    with pytest.raises(TypeError, match="buffers were cast to"):
        module(torch.from_numpy(X))


@pytest.mark.parametrize(("saved", "loading"), [(1, 0), (0, 1), ((0, 1), (0, 2))])
def test_the_checkpoint_of_another_layout(rng, saved, loading):
    X = rng.normal(size=(3,) * (1 + np.size(saved)))
    module, expected = (
        fastnorm.fit(X, axis=loading).to_torch(),
        fastnorm.standardize(X, axis=loading),
    )
    with pytest.raises(RuntimeError, match="is a scaler for data shaped like"):
        module.load_state_dict(fastnorm.fit(X, axis=saved).to_torch().state_dict())
    assert_allclose(module(torch.from_numpy(X)), expected)


def test_made_on_the_meta_device():
    scaler, x = fastnorm.Scaler([1, 2], 2, clip=3), torch.tensor([[3.0, 90]])
    with torch.device("meta"):
        emptied, assigned = scaler.to_torch(), fastnorm.Scaler([0, 0], 1).to_torch()
    assert emptied(x.to("meta")).is_meta and all(each.is_meta for each in emptied.buffers())
    assigned.load_state_dict(scaler.to_torch().state_dict(), assign=True)
    assert emptied.to_empty(device="cpu")(x).tolist() == assigned(x).tolist() == [[1, 3]]


def test_shared_memory():
    module = fastnorm.Scaler([1, 2], 2).to_torch().share_memory()
    assert [buffer.is_shared() for buffer in module.buffers()] == [True] * 3


def test_integers_on_a_device_without_float64():
    """On Apple's GPU the float64 table stays behind. Here the device is PyTorch's lazy one."""
    code = """
        import fastnorm, torch, torch._lazy.ts_backend
        torch._lazy.ts_backend.init()
        x = torch.tensor([2**40, 2**40 + 2])
        module = fastnorm.fit(x).to_torch().to("lazy")
        module.wide = module.wide.cpu()
        z = module(x.to("lazy"))
        print(z.device.type, z.dtype, z.cpu().tolist())
    """
    assert run_python(code) == "lazy torch.float32 [-1.0, 1.0]"


def test_the_short_cut_gives_the_same_and_follows_the_buffers(rng, monkeypatch):
    scalers = [fastnorm.fit(rng.normal(1e4, 3, (50, 2, 3)), axis=(0, 1), clip=2) for _ in "ab"]
    (module, other), x = (s.to_torch() for s in scalers), torch.randn(4, 2, 3) + 1e4
    expected, changed = (each._compute(each._scaled, x) for each in (module, other))
    assert not torch.equal(expected, changed)
    copies = [module, copy.deepcopy(module), pickle.loads(pickle.dumps(module))]
    with monkeypatch.context() as patch:
        patch.delattr(type(module), "_compute")
        assert all(torch.equal(each(x), expected) for each in copies)
    assert torch.equal(torch.func.functional_call(module, other.state_dict(), x), changed)
    copies[0].load_state_dict(other.state_dict())
    copies[1].narrow.data = other.narrow.clone()
    copies[2].narrow = other.narrow.clone()
    assert all(torch.equal(each(x), changed) for each in copies)
    assert b"_row_cache" not in pickle.dumps(module)


def test_a_table_made_learnable(rng):
    module, x = fastnorm.fit(rng.normal(size=(20, 4))).to_torch(), torch.ones(3, 4)
    expected = module(x)
    module.narrow = torch.nn.Parameter(module.narrow.clone())
    (found := module(x)).sum().backward()
    assert torch.equal(found, expected) and module.narrow.grad.abs().min() > 0


def test_bounds(rng):
    X = rng.normal(size=(100, 3))
    X[:, 2] = np.nan  # so that it has none
    with pytest.warns(RuntimeWarning, match="feature 2 could not"):
        scaler = fastnorm.fit(X, winsorize=(10, 90))
    x = torch.tensor([[3e38, -9, 7], [0, np.inf, -7], [np.nan, 0, 0]], requires_grad=True)
    with pytest.warns(RuntimeWarning, match="feature 1 held inf"):
        expected = scaler.transform(x.detach())
    plain = fastnorm.Scaler(np.zeros(3), 1).to_torch()
    plain.load_state_dict((module := scaler.to_torch()).state_dict())
    exported = torch.export.export(module, (x,)).module()
    for each in (module, plain, exported, pickle.loads(pickle.dumps(module))):
        torch.testing.assert_close(each(x), expected, equal_nan=True)
    module(x).sum().backward()
    assert (x.grad[:2] != 0).tolist() == [[False, False, True], [True, True, True]]
    module.load_state_dict(fastnorm.Scaler(np.zeros(3), 1).to_torch().state_dict())
    torch.testing.assert_close(module(x), x, equal_nan=True)


@pytest.mark.parametrize("options", METHODS, ids=str)
def test_scores_have_no_unit(options):
    """Of a feature that is mostly zero, and of one without values."""
    train = np.c_[[0.0] * 18 + [3, 40], np.full(20, np.nan)]
    x = torch.tensor([[2.0, 52_000]])
    with pytest.warns(RuntimeWarning, match="feature 1 could not be fitted"):
        modules = [fastnorm.fit(train * unit, **options).to_torch() for unit in (1, 1000)]
    Z = modules[0](x)
    torch.testing.assert_close(modules[1](x * 1000), Z, equal_nan=True)
    for found in (Z, modules[0].inverse(x), pickle.loads(pickle.dumps(modules[0]))(x)):
        assert found.isnan().tolist() == [[False, True]]


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_the_inverse_of_16_bits_is_float32(half):
    scaler, Z = fastnorm.Scaler([1000, 3e5], [1.8, 1e5]), torch.ones(1, 2, dtype=half)
    for found in (scaler.to_torch().inverse(Z), scaler.inverse_transform(Z)):
        torch.testing.assert_close(found, torch.tensor([[1001.8, 4e5]]))


def test_one_feature_as_a_column():
    assert fastnorm.fit([1, 3]).to_torch().inverse(torch.tensor([[0.0], [2]])).tolist() == [
        [2],
        [4],
    ]
