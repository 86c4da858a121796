import pytest
from support import put

from sar_yolo.documents import read_yaml
from sar_yolo.errors import DataError


def read(tmp_path, text):
    put(tmp_path / "a.yaml", text)
    return read_yaml(tmp_path / "a.yaml", DataError)


def chain(link, count):
    """Anchors, each of which is `link` with an alias of the one before in place of `*`."""
    return "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {link.replace('*', f'*a{n}')}\n" for n in range(count))


REFUSED = {
    "long": ("a: " + "b" * 2**20, "larger than the limit of 1 MB"),
    "deep": ("a: " + "[" * 100 + "]" * 100, "nested past the limit of 100"),
    "deep through aliases": (chain("[*]", 200), "nested past the limit of 100"),
    "inside itself": ("a: &a [*a]", "nested past the limit of 100"),
    "doubling lists": (chain("[*, *]", 20), "aliases expand past the limit of 1 MB"),
    "doubling merges": (chain("{<<: [*, *]}", 20), "aliases expand past the limit of 1 MB"),
    "repeated text": (f"a: &a {'b' * 10_000}\nc: [{'*a,' * 200}]", "aliases expand past the limit of 1 MB"),
    "code": ("a: !!python/name:print", "line 1: could not determine a constructor"),
    "wrong tag": ("a: !!bool maybe", "not valid YAML"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_past_a_limit_is_refused(tmp_path, case):
    text, cause = REFUSED[case]
    with pytest.raises(DataError, match=f"a.yaml: .*{cause}"):
        read(tmp_path, text)


def test_ordinary_aliases_and_nesting_are_read(tmp_path):
    assert read(tmp_path, "a: &a {x: 1}\nb: {<<: *a, y: [*a]}") == {"a": {"x": 1}, "b": {"x": 1, "y": [{"x": 1}]}}
    assert str(read(tmp_path, "a: " + "[" * 99 + "]" * 99)["a"]) == "[" * 99 + "]" * 99


def test_a_rate_is_a_number_but_a_name_stays_a_name(tmp_path):
    assert read(tmp_path, "1e-3: {lr0: 1e-3, gains: [5E-4], name: '1e-3'}") == {
        "1e-3": {"lr0": 0.001, "gains": [0.0005], "name": "1e-3"}
    }


def test_a_repeated_key_is_named(tmp_path, caplog):
    assert read(tmp_path, "variants: {small: 1, small: 2}") == {"variants": {"small": 2}}
    assert "a.yaml: the key 'small' is given more than once" in caplog.text
