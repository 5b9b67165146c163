import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bisector.records.errors import InputError
from bisector_web.revisions import Revisions
from bisector_web.slack.command import Cancel, Help, ListTemplates, Start, Status, parse_command


@pytest.mark.parametrize(
    "text",
    [
        "llama run-time=v1.0..v2.dev compiler=main",
        "  llama\u00a0run-time=v1.0..v2.dev\ncompiler=main ",
        "llama run-time=“v1.0..v2.dev” compiler=‘main’",
        "“llama” run-time=“v1.0”..“v2.dev” compiler=main",
        "llama run–time=v1.0…v2.dev compiler=main",
        "llama run-time=v1.0...v2.dev compiler=main",
        "llama run-time = v1.0 .. v2.dev compiler= main",
        "`llama run-time=v1.0..v2.dev compiler=main`",
        "llama run-time=`v1.0`..`v2.dev` compiler=\u200bmain",
        "llama run-time=v1.0..<http://v2.dev|v2.dev> compiler=main",
        "llama run-time=<http://v1.0..v2.dev|v1.0..v2.dev> compiler=main",
    ],
)
def test_a_command_means_the_same_however_a_client_dresses_it(text):
    assert parse_command(text) == Start(
        "llama",
        (
            Revisions(suspect="run-time", good="v1.0", bad="v2.dev"),
            Revisions(suspect="compiler", pin="main"),
        ),
    )


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("", Help()),
        ("Help", Help()),
        ("—help", Help()),
        ("list", ListTemplates()),
        ("status", Status(None)),
        ("Status `ab12`", Status("ab12")),
        ("cancel ab12", Cancel("ab12")),
        ("llama", Start("llama", ())),
        ("t flags=“—fast a&amp;b”", Start("t", (Revisions(suspect="flags", pin="--fast a&b"),))),
    ],
)
def test_each_form_is_recognised(text, command):
    assert parse_command(text) == command


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("llama runtime", 'found "runtime"'),
        ("llama runtime=v1..", 'found "runtime=v1.."'),
        ("llama runtime=a..b..c", "SUSPECT=GOOD..BAD"),
        ("runtime=a..b", "template first"),
        ("llama runtime=a..b runtime=c", "twice"),
        ("llama runtime=“a..b", "no closing quotation"),
        ("cancel", "cancel ID"),
        ("x" * 2001, "limit is 2,000"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_command(text)


PIECES = [*"=.…<>|&\"'“”`\\ \n—\0", "..", "&lt;", "status", "cancel", "a", "v1"]


@settings(max_examples=300)
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_gives_a_whole_command_or_a_message(text):
    try:
        command = parse_command(text)
    except InputError as error:
        assert str(error)
        return
    for chosen in command.revisions if isinstance(command, Start) else ():
        assert chosen.suspect
        assert len(chosen.named) == (1 if chosen.pin else 2)
        assert all(name and ".." not in name for name in chosen.named)


names = st.from_regex(r"[a-z][a-z0-9_-]{0,6}", fullmatch=True)
versions = st.from_regex(r"[a-z0-9]{1,4}([./+~-][a-z0-9]{1,4}){0,2}", fullmatch=True)
dresses = st.sampled_from(["{0}", "“{0}”", "‘{0}’", "`{0}`", "<http://{0}|{0}>"])


@given(st.dictionaries(names, st.tuples(versions, versions, dresses), max_size=3))
def test_what_was_typed_is_what_is_read(ranges):
    words = [f"{name}={d.format(good)}..{d.format(bad)}" for name, (good, bad, d) in ranges.items()]
    assert parse_command(" ".join(["llama", *words])).revisions == tuple(
        Revisions(suspect=name, good=good, bad=bad) for name, (good, bad, _) in ranges.items()
    )
