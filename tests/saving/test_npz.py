"""A name that ends in .npz gets NumPy's format, with the keys of the JSON."""

import io
import json
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import fastnorm
from fastnorm._saving import json_files

from ..helpers import recorded_warnings, run_python

X = np.random.default_rng(0).normal(1e6, 1, (24, 2))
FRAME = pd.DataFrame(
    {"é\0": X[:, 0], "empty": np.nan, "day": pd.date_range("2020", periods=3).repeat(8)}
)
FIELD = xr.DataArray(X, {"city": ["a", "b"]}, ("time", "city"), attrs={"units": "°C\0"})
SAVED = {
    "a scaler": lambda: fastnorm.fit(X, method="minmax", clip=True),
    "one feature": lambda: fastnorm.fit(X, axis=None, clip=2.5),
    "bounds, dates and NaN": lambda: fastnorm.fit(FRAME, by="day", winsorize=(5, 95)),
    "integer groups": lambda: fastnorm.fit(FIELD, dim="time", by=np.arange(24) % 3 - 1),
    "huge integers": lambda: fastnorm.fit(X, by=np.arange(24, dtype="u8") % 2 << 63),
    "pairs": lambda: fastnorm.fit(X, by=[(i % 2, "a") for i in range(24)]),
    "statistics": lambda: fastnorm.stats(FRAME.iloc[:, :2], weights=np.full(24, 0.5)),
    "grouped statistics": lambda: fastnorm.stats(X, by=np.arange(24) % 3),
    "no groups": lambda: fastnorm.stats(X[:0], by=np.arange(0)),
}


@pytest.fixture
def path(tmp_path):
    SAVED["integer groups"]().save(path := tmp_path / "scaler.npz")
    return path


@pytest.mark.parametrize("name", SAVED)
def test_it_holds_what_the_json_does(tmp_path, name):
    with recorded_warnings():
        saved = SAVED[name]()
    saved.save(path := tmp_path / "saved.NPZ")
    loaded, state = fastnorm.load(path), saved.to_dict()
    assert type(loaded) is type(saved) and json.dumps(loaded.to_dict()) == json.dumps(state)
    with np.load(path, allow_pickle=False) as members:
        assert list(members) == list(state)
        assert members["format"] == state["format"] and members["version"] == 4
        assert json.loads(members["shape"].item()) == state["shape"]
        key = "center" if "center" in state else "mean"
        np.testing.assert_array_equal(members[key], np.array(state[key], float), strict=True)


def test_the_content_decides_how_a_file_is_read(path):
    scaler = fastnorm.load(path)
    path.rename(other := path.with_suffix(".json"))
    path.write_text(json.dumps(scaler.to_dict()))
    assert fastnorm.load(other).to_dict() == fastnorm.load(path).to_dict() == scaler.to_dict()


def test_the_other_byte_order(path):
    with np.load(path) as members:
        swapped = {key: own.astype(own.dtype.newbyteorder()) for key, own in members.items()}
    np.savez(other := path.with_name("other.npz"), **swapped)
    assert fastnorm.load(other).to_dict() == fastnorm.load(path).to_dict()


def test_json_past_the_limit_is_refused_before_it_is_made(tmp_path, rng, monkeypatch):
    scaler, lengths, encoded = fastnorm.Scaler(rng.random(200_000), 2), [], json_files.encoded
    monkeypatch.setattr(json_files, "MAX_BYTES", 2**20)
    monkeypatch.setattr(
        json_files, "encoded", lambda own: lengths.append(np.size(own)) or encoded(own)
    )
    with pytest.raises(ValueError, match=r"large.json: about 7 MiB.*\.npz"):
        scaler.save(tmp_path / "large.json")
    assert max(lengths) == 10_000 and not list(tmp_path.iterdir())
    scaler.save(tmp_path / "large.npz")
    assert (fastnorm.load(tmp_path / "large.npz").center == scaler.center).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"scale": np.ones(7)}, "'scale' holds float64 of shape .7,., but 'shape' calls for 8"),
        ({"scale": np.ones(8, "f4")}, "has the type float32"),
        ({"scale": np.ones(8, object)}, "has the type object"),
        ({"scale": np.zeros(8)}, "scale must be positive"),
        ({"center": np.full(8, np.inf)}, "not finite"),
        ({"constant": np.ones(8)}, "calls for 8 bools"),
        ({"groups": np.array([[1, 1, 2]])}, "ascending integers"),
        ({"groups": np.empty((10**12, 0), "i8")}, "declares the shape"),
        ({"shape": b"[1000000000000]", "dims": None}, "calls for 4000000000000"),
        ({"shape": b"[2"}, "in 'shape', it is not valid JSON"),
        ({"shape": b"[" * 100}, "nesting limit"),
        ({"version": 99}, "newer"),
        ({"extra": 1}, "unknown key 'extra'"),
        ({"center": None}, "missing key 'center'"),
    ],
)
def test_damage_is_named(path, change, cause):
    with np.load(path) as members:
        members = dict(members) | change
    np.savez(path, **{key: own for key, own in members.items() if own is not None})
    with pytest.raises(ValueError, match=f"scaler.npz: .*{cause}"):
        fastnorm.load(path)


@pytest.mark.parametrize("name", ["bounds, dates and NaN", "grouped statistics", "a scaler"])
@pytest.mark.parametrize(
    "junk", [np.ones(3), np.ones((2, 2), bool), np.arange(2), np.float64("nan")]
)
def test_an_array_in_any_place_is_refused(tmp_path, name, junk):
    with recorded_warnings():
        SAVED[name]().save(path := tmp_path / "saved.npz")
    with np.load(path) as members:
        members = dict(members)
    for key in members.keys() - {"center", "center_remainder", "scale"}:
        np.savez(path, **members | {key: np.tile(junk, 7) if junk.ndim else junk})
        with pytest.raises(ValueError, match="cannot load") as refusal:
            fastnorm.load(path)
        assert "ambiguous" not in str(refusal.value), key


@given(st.data())
def test_a_mutated_file_is_refused_or_whole(tmp_path, path, data):
    content = bytearray(path.read_bytes())
    at = data.draw(st.integers(0, len(content) - 1))
    content[at : data.draw(st.sampled_from([at + 1, len(content)]))] = data.draw(
        st.binary(max_size=1)
    )
    (mutated := tmp_path / "mutated.npz").write_bytes(content)
    try:
        loaded = fastnorm.load(mutated)
    except ValueError:
        return
    assert loaded.to_dict() == fastnorm.load(path).to_dict()


@pytest.mark.skipif(sys.platform != "linux", reason="it caps the memory as Linux does")
def test_false_sizes_are_refused_under_a_memory_cap(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (500_000_000,)}
    )
    with zipfile.ZipFile(tmp_path / "header.npz", "w") as archive:
        archive.writestr("center.npy", header.getvalue())
    with zipfile.ZipFile(tmp_path / "directory.npz", "w") as archive:
        archive.writestr("center.npy", header.getvalue())
        archive.infolist()[0].file_size += 4 * 10**9
    np.savez_compressed(tmp_path / "compressed.npz", center=np.zeros(10**7))
    np.savez(tmp_path / "inflated.npz", shape=b"[1]", center=np.zeros(5 * 10**6))
    with zipfile.ZipFile(tmp_path / "many.npz", "w") as archive:
        for name in range(2000):
            archive.writestr(str(name), b"")
    np.savez(tmp_path / "sound.npz", shape=b"[5000000]", center=np.zeros(5 * 10**6))
    code = f"""
        import resource, zipfile, fastnorm
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 30 * 10**6, -1))
        for name in "header", "directory", "compressed", "inflated", "many", "sound":
            try:
                fastnorm.load({str(tmp_path)!r} + f"/{{name}}.npz")
            except (ValueError, MemoryError) as error:
                print(error)
    """
    header, directory, compressed, inflated, many, sound = run_python(code).splitlines()
    assert "'shape' calls for less" in inflated and "limit of 1000 keys" in many
    assert "sound.npz has 40,000," in sound
    assert "declares the shape (500000000,)" in header
    assert "declares 4,000,000,128 bytes" in directory and "it is compressed" in compressed


def test_a_flipped_bit_cannot_hide_an_optional_member(tmp_path):
    fastnorm.fit(X, winsorize=(5, 95)).save(path := tmp_path / "scaler.npz")
    content = bytearray(path.read_bytes())
    before_bounds = content.rfind(b"PK\1\2", 0, content.rfind(b"PK\1\2"))
    content[before_bounds + 33] ^= 1  # Its comment now swallows the next entry.
    for damaged in (content, b"", b"XX" + content[2:]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged .npz file"):
            fastnorm.load(path)
