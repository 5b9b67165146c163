import pytest

from bisector.history.location import Location


@pytest.mark.parametrize(
    ("parent", "url", "expected"),
    [
        ("https://a.invalid/team/app.git", "../lib.git", "https://a.invalid/team/lib.git"),
        ("https://a.invalid/team/app/", "../../other/lib", "https://a.invalid/other/lib"),
        ("https://a.invalid/app", "./lib", "https://a.invalid/app/lib"),
        ("git@a.invalid:team/app.git", "../lib.git", "git@a.invalid:team/lib.git"),
        ("/repos/app", "../lib", "/repos/lib"),
        ("file:///repos/app", "../lib", "file:///repos/lib"),
        ("https://me:pw@a.invalid/app", "https://a.invalid/lib", "https://me:pw@a.invalid/lib"),
        ("https://me:pw@a.invalid/app", "https://b.invalid/lib", "https://b.invalid/lib"),
        ("https://me:pw@a.invalid/app", "http://a.invalid/lib", "http://a.invalid/lib"),
    ],
)
def test_a_submodules_address_is_read_as_git_reads_it(parent, url, expected):
    assert Location(parent).of_submodule(url).address == expected


@pytest.mark.parametrize(
    ("address", "public"),
    [
        ("https://token@a.invalid/app", "https://a.invalid/app"),
        ("ssh://git@a.invalid/app", "ssh://git@a.invalid/app"),
        ("ssh://git:secret@a.invalid/app", "ssh://git@a.invalid/app"),
    ],
)
def test_a_stored_address_has_no_secret_and_still_connects(address, public):
    assert Location(address).public == public
