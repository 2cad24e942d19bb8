import copy
import json
import os
import pickle
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnorm

from .. import strategies
from ..helpers import ROOT, assert_same_bits, code_blocks, run_python
from ..wine import uses_symlinks

FIXTURES = ROOT / "tests" / "fixtures" / "v1"
FILES = sorted(FIXTURES.glob("*.json"))

pytestmark = pytest.mark.filterwarnings("ignore:feature")


def documented_transform():
    """The function printed in the docs, which uses plain floats and nothing of fastnorm."""
    page, variables = (ROOT / "docs" / "saved-files.md").read_text("utf-8"), {}
    exec(code_blocks(page)[-1], variables)
    return variables["transform"]


@given(st.data())
def test_round_trips_keep_every_bit(tmp_path, data):
    shape, axis = data.draw(strategies.shapes_and_axes(2000, 50))
    X = data.draw(strategies.arrays(shape, ["f8"], masks=False))
    X *= data.draw(st.sampled_from([1, 1e-300, 1e300]))
    method, options = data.draw(strategies.methods)
    scaler = fastnorm.fit(X, axis=axis, method=method, **options)
    found = fastnorm.stats(X, axis=axis, weights=data.draw(strategies.weights_for(shape, axis)))

    def through_a_file(thing):
        thing.save(tmp_path / "saved.json")
        return fastnorm.load(tmp_path / "saved.json")

    for again in (through_a_file, lambda thing: pickle.loads(pickle.dumps(thing)), copy.deepcopy):
        loaded = again(scaler)
        assert_same_bits(loaded.transform(X), scaler.transform(X))
        assert_same_bits(loaded.constant, scaler.constant)
        assert (loaded.method, loaded.axis) == (scaler.method, scaler.axis)
        for name in ("count", "missing", "weight_sum", "mean", "min", "max"):
            assert_same_bits(getattr(again(found), name), getattr(found, name))
        assert_same_bits((again(found) + found).std(), (found + found).std())


@given(strategies.generators, strategies.methods)
def test_the_documented_formula_gives_the_same_bits(tmp_path, rng, choice):
    X = rng.normal(1e9, 1, (12, 3)) - [0, 1e9, 2e9]
    scaler = fastnorm.fit(X[:8], method=choice[0], **choice[1])
    scaler.save(tmp_path / "scaler.json")
    saved = json.loads((tmp_path / "scaler.json").read_text())
    transform = documented_transform()
    by_hand = [[transform(saved, x, i) for i, x in enumerate(row)] for row in X.tolist()]
    assert scaler.transform(X).tolist() == by_hand


@pytest.mark.parametrize("suffix", [".json", ".pickle"])
def test_version_1_opens(suffix):
    def load(name):
        path = FIXTURES / (name + suffix)
        return fastnorm.load(path) if suffix == ".json" else pickle.loads(path.read_bytes())

    standard, minmax, found = load("standard"), load("minmax"), load("stats")
    assert standard.feature_names == ("größe", '<b>"x"</b>') and standard.constant.tolist() == [
        False,
        True,
    ]
    np.testing.assert_allclose(standard.transform([1e15, 0.1]), [-4 / 14**0.5, 0], rtol=1e-15)
    assert (minmax.method, minmax.axis) == ("minmax", (0, 2))
    assert minmax.transform([[0, 4.5, 99], [3, 12, 12]]).tolist() == [[-1, 0.125, 1], [-0.75, 1, 1]]
    assert found.count.tolist() == [2, 0, 3] and found.missing.tolist() == [1, 3, 0]
    np.testing.assert_allclose(found.std(), [1, np.nan, 1e200 * (2 / 3) ** 0.5], rtol=1e-15)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved(tmp_path, path, encoding):
    state = json.loads(
        path.read_text(), parse_float=lambda s: int(s[:-2]) if s.endswith(".0") else float(s)
    )
    text = json.dumps(state, indent="\t", sort_keys=True, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "edited.json").write_bytes(text.encode(encoding))
    assert pickle.dumps(fastnorm.load(tmp_path / "edited.json")) == pickle.dumps(
        fastnorm.load(path)
    )


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("standard", '"version": 1', '"version": 5', "newer"),
        ("standard", '"version": 1', '"version": true', "version"),
        ("standard", "fastnorm.scaler", "other", "format"),
        ("standard", '"shape": [2]', '"shape": [3]', "shape"),
        ("standard", '"axis": 0', '"axis": 5', "axis"),
        ("standard", "1.0]", "NaN]", "NaN"),
        ("standard", "1.0]", "1e999]", "finite"),
        ("standard", "1.0]", "0]", "positive"),
        ("standard", "1.0]", "true]", "numbers"),
        ("standard", "1.0]", '"1"]', "numbers"),
        ("standard", '"clip": false', '"clip": false, "clip": true', "duplicated key 'clip'"),
        ("standard", '"clip": false', '"clip": false, "extra": 1', "unknown key 'extra'"),
        ("standard", '"clip": false,', "", "missing key 'clip'"),
        ("standard", "}", "", "truncated"),
        ("minmax", "[-1.0, 1.0]", "[1, -1]", "feature_range"),
        ("stats", '"examples": 3', '"examples": 1', "count"),
    ],
)
def test_damage_is_named(tmp_path, name, old, new, cause):
    text = (FIXTURES / f"{name}.json").read_text()
    assert old in text
    (tmp_path / "damaged.json").write_text(text.replace(old, new))
    with pytest.raises(ValueError, match=f"damaged.json.*{cause}"):
        fastnorm.load(tmp_path / "damaged.json")


def test_limits(tmp_path):
    path = tmp_path / "hostile.json"
    for text, cause in [
        ("[" * 10**6, "nesting"),
        ("[" + "[]," * 10**6, "nesting"),
        ('"\\' * 10**6, "JSON"),
    ]:
        path.write_text(text)
        with pytest.raises(ValueError, match=f"hostile.json.*{cause}"):
            fastnorm.load(path)
    os.truncate(path, 2**28 + 1)
    with pytest.raises(ValueError, match="size limit"):
        fastnorm.load(path)


def test_brackets_in_names_are_not_nesting(tmp_path):
    names = ("[" * 50, '\\"{' * 50, "\ud800\n")
    fastnorm.Scaler([0] * 3, 1, feature_names=names).save(tmp_path / "s.json")
    assert fastnorm.load(tmp_path / "s.json").feature_names == names


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.just(10**400)
    | st.floats()
    | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(st.sampled_from(FILES), st.data())
def test_a_mutated_file_is_refused_or_whole(tmp_path, path, data):
    content = path.read_bytes()
    if data.draw(st.booleans()):
        start = data.draw(st.integers(0, len(content)))
        content = (
            content[:start]
            + data.draw(st.binary(max_size=2))
            + content[start + data.draw(st.integers(0, 999)) :]
        )
    else:
        holder = state = json.loads(content)
        key = data.draw(st.sampled_from(sorted(state)))
        if isinstance(state[key], list) and data.draw(st.booleans()):
            holder, key = state[key], 0
        holder[key] = data.draw(json_values)
        content = json.dumps(state).encode()
    (tmp_path / "mutated.json").write_bytes(content)
    try:
        loaded = fastnorm.load(tmp_path / "mutated.json")
    except ValueError as error:
        assert "mutated.json" in str(error)
    else:
        loaded.save(tmp_path / "again.json")
        again, given_state = (
            json.loads(text, parse_int=float)
            for text in ((tmp_path / "again.json").read_bytes(), content)
        )
        # An axis has several spellings, and every file is written in the newest version.
        assert again | {"axis": 0} == given_state | {"axis": 0, "version": 4}


def test_a_failed_save_leaves_the_old_file(tmp_path):
    pytest.importorskip("resource")
    path = tmp_path / "scaler.json"
    fastnorm.Scaler(1, 2).save(path)
    before = path.read_bytes()
    code = f"""
        import resource, fastnorm
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        fastnorm.Scaler(range(5000), 1).save({str(path)!r})
    """
    assert "File too large" in run_python(code, check=False)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


@uses_symlinks
def test_saving_keeps_links_and_permissions(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    real.touch(0o600)
    mode = real.stat().st_mode
    link.symlink_to(real)
    fastnorm.Scaler(1, 2).save(link)
    assert link.is_symlink() and fastnorm.load(real).scale == 2 and real.stat().st_mode == mode


def test_saving_over_a_file_that_is_open(tmp_path):
    fastnorm.Scaler(1, 2).save(path := tmp_path / "scaler.json")
    with open(path) as reader:
        if sys.platform == "win32":
            with pytest.raises(PermissionError, match="a file that is open.*scaler.json"):
                fastnorm.Scaler(1, 3).save(path)
        else:
            fastnorm.Scaler(1, 3).save(path)
        assert json.load(reader)["scale"] == [2]
    assert fastnorm.load(path).scale == (2 if sys.platform == "win32" else 3)
    assert list(tmp_path.iterdir()) == [path]


def test_only_a_writable_file_is_replaced(tmp_path):
    (locked := tmp_path / "locked").write_text("kept")
    locked.chmod(0o444)
    for path in (locked, tmp_path, f"{tmp_path}/new/"):
        with pytest.raises(OSError):
            fastnorm.fit([1, 3]).save(path)
    assert locked.read_text() == "kept" and os.listdir(tmp_path) == ["locked"]


def test_a_pipe_or_a_device_is_not_replaced(tmp_path):
    path = os.devnull if sys.platform == "win32" else tmp_path / "pipe"
    if sys.platform != "win32":
        os.mkfifo(path)
    with pytest.raises(OSError, match="Not a regular file"):
        fastnorm.fit([1, 3]).save(path)
    assert not os.path.isfile(path) and os.listdir(tmp_path) in ([], ["pipe"])


@pytest.mark.skipif(
    sys.platform == "win32" or os.geteuid() != 0, reason="only root may give a file away"
)
def test_a_file_keeps_its_owner(tmp_path):
    (path := tmp_path / "scaler.json").touch()
    os.chown(path, 1234, 5678)
    fastnorm.fit([1, 3]).save(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


@pytest.mark.parametrize("keys", [range(10**6), ["k" * 10**7]], ids=["many", "long"])
@pytest.mark.slow
def test_junk_gets_a_short_refusal(tmp_path, keys):
    (path := tmp_path / "junk.json").write_text(json.dumps(dict.fromkeys(keys, 0)))
    with pytest.raises(ValueError, match="limit on keys") as caught:
        fastnorm.load(path)
    assert len(str(caught.value)) < len(str(path)) + 200


@pytest.mark.parametrize("suffix", ["json", "pickle"])
def test_version_2_fixtures(suffix):
    def load(name):
        path = ROOT / "tests" / "fixtures" / "v2" / f"{name}.{suffix}"
        found = fastnorm.load(path) if suffix == "json" else pickle.loads(path.read_bytes())
        assert found.to_dict() == json.loads(path.with_suffix(".json").read_text()) | {"version": 4}
        return found

    assert load("clip").transform([[0, 100]]).tolist() == [[-2, 2.5]]
    grouped = load("groups")
    assert (grouped.groups, grouped.by) == (((1, True), ("1", None)), ("store", "open"))
    assert grouped.center.tolist() == [[2], [20]] and grouped.pooled.center == 11
    assert load("dims").transform([[3, 30]]).tolist() == [[1, 1]]
    assert load("dims-stats").to_dict()["dims"]["coords"] == [[0.5, 60.0]]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("clip", {"clip": -1}),
        ("groups", {"groups": [[1, 1], [True, True]]}),
        ("groups", {"groups": [[1, 2.5], [True, None]]}),
        ("groups", {"groups": [[1], [True]]}),
        ("groups", {"groups": [[], []]}),
        ("groups", {"by": ["store"]}),
        ("dims", {"dims": None}),
        ("dims", {"dims": {"examples": ["t"], "features": ["t"], "coords": [None]}}),
        ("dims", {"dims": {"examples": ["t"], "features": ["x"], "coords": [[1]]}}),
        ("dims", {"dims": {"examples": ["t"], "features": ["x"], "coords": [[[], []]]}}),
    ],
)
def test_damage_to_version_2(name, damage):
    state = json.loads((ROOT / "tests" / "fixtures" / "v2" / f"{name}.json").read_text())
    with pytest.raises(ValueError):
        fastnorm.from_dict(state | damage)
