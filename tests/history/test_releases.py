import pytest

from bisector.history.indexes import configured
from bisector.records.errors import InputError
from bisector.records.stack import Kind
from tests.support.bench import Bench
from tests.support.wheels import simple_index, wheel, without_indexes

VERSIONS = ("1.2.0", "1.9.0", "1.10.0rc1", "1.10.0", "1.10.0.post1", "1.11.0", "2.0.0")


@pytest.fixture(autouse=True)
def no_indexes(monkeypatch, tmp_path_factory):
    without_indexes(monkeypatch, tmp_path_factory.getbasetemp())


@pytest.fixture
def wheels(tmp_path):
    for version in VERSIONS:
        wheel(tmp_path / "wheels", "toy", version)
    wheel(tmp_path / "wheels", "toy_extra", "1.5.0")
    return tmp_path / "wheels"


def toy(tmp_path, **keys):
    return Bench(tmp_path, components={"toy": {"pypi": "Toy", "good": "1.2", "bad": "2.0", **keys}})


def listed(bench, old="1.2.0", new="2.0.0"):
    return " ".join(bench.load("toy", old, new, Kind.RELEASE).ids)


@pytest.mark.parametrize("as_json", [True, False], ids=["json", "html"])
def test_releases_come_in_version_order_without_yanked_ones(tmp_path, wheels, as_json):
    with simple_index(wheels, as_json=as_json, yanked=["1.11.0"]) as url:
        assert listed(toy(tmp_path, index=url)) == "1.2.0 1.9.0 1.10.0 1.10.0.post1 2.0.0"


def test_a_yanked_release_can_still_be_an_end(tmp_path, wheels):
    with simple_index(wheels, yanked=["1.9.0"]) as url:
        assert listed(toy(tmp_path, index=url), new="1.9.0") == "1.2.0 1.9.0"


def test_dates_are_upload_times_where_the_index_gives_them(tmp_path, wheels):
    with simple_index(wheels, times={"1.9.0": "1970-01-02T00:00:00.5Z"}) as url:
        assert toy(tmp_path, index=url).load("toy", None, "1.9.0", Kind.RELEASE).dates == (0, 86400)


def test_prereleases_come_on_request_or_when_an_end_is_one(tmp_path, wheels):
    wheel(wheels, "toy", "1.9.0a1")
    links = ["../wheels"]
    assert listed(toy(tmp_path, find_links=links), new="1.9.0") == "1.2.0 1.9.0"
    asked = toy(tmp_path, find_links=links, prereleases=True)
    assert listed(asked, new="1.9.0") == "1.2.0 1.9.0a1 1.9.0"
    assert "1.9.0a1" in listed(toy(tmp_path, find_links=links), new="1.10.0rc1")


def test_builds_of_one_release_for_other_hardware_are_not_versions(tmp_path):
    for version in ("1.0+cpu", "1.1+cpu", "1.1+cu121", "1.2+cpu", "1.2+cu121"):
        wheel(tmp_path / "wheels", "toy", version)
    bench = toy(tmp_path, find_links=["../wheels"])
    assert listed(bench, "1.0", "1.2+cpu") == "1.0+cpu 1.1+cpu 1.2+cpu"


def test_ends_and_skips_are_spelt_as_the_index_spells_them(tmp_path, wheels):
    bench = toy(tmp_path, find_links=[str(wheels)], good="v1.2", skip=["1.9", "1.10.0..1.11"])
    ends = bench.resolve("toy")
    assert (ends.good.id, ends.bad.id, ends.bad.kind) == ("1.2.0", "2.0.0", Kind.RELEASE)
    assert ends.skip == {"1.9.0", "1.10.0.post1", "1.11.0"}
    assert bench.histories.is_published("toy", "1.9.0")
    assert not bench.histories.is_published("toy", "1.9.1")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"good": "1.9.1"}, r'toy.good: no release "1.9.1" .* Did you mean "1.9.0"\?'),
        ({"pypi": "tyo"}, 'no package "tyo"'),
        ({"good": "2"}, "are the same release"),
        ({"good": "2.0.0", "bad": "1.2.0"}, "wrong way round"),
    ],
)
def test_a_bad_end_is_named(tmp_path, wheels, keys, message):
    with pytest.raises(InputError, match=message):
        toy(tmp_path, find_links=[str(wheels)], **keys).resolve("toy")


@pytest.mark.parametrize("way", ["PIP_INDEX_URL", "UV_DEFAULT_INDEX", "pip.conf", "uv.toml"])
def test_the_index_is_the_one_that_pip_or_uv_is_set_up_for(tmp_path, wheels, monkeypatch, way):
    with simple_index(wheels) as url:
        monkeypatch.delenv("PIP_NO_INDEX")
        if way == "pip.conf":
            (tmp_path / way).write_text(f"[global]\nindex_url = {url}\n")
            monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / way))
        elif way == "uv.toml":
            (tmp_path / way).write_text(f'[[index]]\nurl = "{url}"\ndefault = true\n')
            monkeypatch.delenv("UV_NO_CONFIG")
            monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / way))
        else:
            monkeypatch.setenv(way, url)
        # Checked first, so that no mistake can send the test to a public index.
        assert configured().urls[-1] == url
        assert listed(toy(tmp_path), new="1.9.0") == "1.2.0 1.9.0"


def test_pips_find_links_count_too(tmp_path, wheels, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheels))
    assert listed(toy(tmp_path), new="1.9.0") == "1.2.0 1.9.0"


def test_an_index_gets_its_credentials_and_no_message_does(tmp_path, wheels):
    with simple_index(wheels, login="me:secret") as url:
        assert toy(tmp_path, index=url.replace("//", "//me:secret@")).resolve("toy").bad
        with pytest.raises(InputError, match="401") as error:
            toy(tmp_path, index=url.replace("//", "//me:hunter2@")).resolve("toy")
    assert "hunter2" not in str(error.value)
