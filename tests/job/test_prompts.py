import json
import math

import pytest

from bisector.job import prompts as prompts_module
from bisector.job.prompts import read_prompts
from bisector.job.samples import read_samples
from bisector.records.errors import InputError

WANTED = [("Où est Paris, please?", ("France", "Europe"), 8), ("2 + 2; quick", ("4",), None)]
ROWS = [
    {"prompt": "Où est Paris, please?", "expect": ["France", "Europe"], "max_tokens": 8},
    {"prompt": "2 + 2; quick", "expect": 4, "max_tokens": None, "id": "b"},
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
SHEET = (
    'prompt,expect,max_tokens\n"Où est Paris, please?","[""France"", ""Europe""]",8\n'
    "2 + 2; quick,4,\n"
)
SEMICOLONS = (
    "sep=;\nMy prompts;;\n\nID;Prompt ; Expect;Max Tokens\n"
    '1;Où est Paris, please?;["France", "Europe"];8,0\n'
    ';;;\n2;"2 + 2; quick";4\n'
)


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: text.rstrip(),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace("\n", " \n\n"),
        lambda text: text.encode("utf-16"),
    ],
    ids=["clean", "no last newline", "windows", "old mac", "blanks", "utf-16"],
)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.jsonl", LINES),
        ("p.txt", LINES),
        ("p.jsonl", LINES.replace('"prompt"', '"Prompt"')),
        ("p.json", json.dumps(ROWS, indent=2)),
        ("p.csv", SHEET),
        ("p.txt", SHEET),
        ("p.CSV", SEMICOLONS),
        ("p.tsv", SEMICOLONS.replace(";", "\t").replace("2\t quick", "2; quick")),
    ],
    ids=["jsonl", "jsonl as txt", "key case", "array", "csv", "csv as txt", "semicolons", "tabs"],
)
def test_prompts_read_the_same_however_they_were_saved(saved, name, text, resave):
    prompts = read_prompts(saved(name, resave(text)))
    assert [(each.text, each.expect, each.max_tokens) for each in prompts] == WANTED


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        (
            "p.txt",
            "Hi, you\n\n# A title\n{x} is\na\u2028b\n",
            ["Hi, you", "# A title", "{x} is", "a\u2028b"],
        ),
        ("p.txt", "Be brief, prompt, and kind\n", ["Be brief, prompt, and kind"]),
        ("p.csv", 'Prompt\nHi, you; there\n"two\nlines"\n', ["Hi, you; there", "two\nlines"]),
        ("p.csv", 'prompt, expect\n "Hi, you" , "a, b"\nA 5" disk, c', ["Hi, you", 'A 5" disk']),
        ("p.jsonl", '{"prompt": "Q: a\\nA: "}\n"Bare"', ["Q: a\nA: ", "Bare"]),
        ("p.txt", "Twice\nOnce\nTwice\n", ["Twice", "Once"]),
    ],
)
def test_the_text_of_a_prompt_is_kept_whole(saved, name, text, wanted):
    assert [each.text for each in read_prompts(saved(name, text))] == wanted


def test_a_chat_keeps_its_messages_and_has_text_for_other_protocols(saved):
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
    ]
    row = {"messages": messages, "extra_body": {"seed": 1}}
    (prompt,) = read_prompts(saved("p.jsonl", json.dumps(row)))
    assert (prompt.text, list(prompt.messages)) == ("Be brief.\n\nHi", messages)
    assert prompt.extra_body == {"seed": 1}


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("p.jsonl", "\n\n", "has no prompts"),
        ("p.jsonl", '{"prompt": "a"}\n\n{"prompt": "b"\n', "line 3: is not JSON"),
        ("p.jsonl", '{"question": "a"}', 'line 1: needs "prompt" or "messages"'),
        ("p.jsonl", '{"prompt": "a", "expected": "b"}', 'Did you mean "expect"'),
        ("p.jsonl", '{"prompt": "a", "max_tokens": -1}', "whole number"),
        ("p.jsonl", '{"messages": ["a"]}', '"messages" needs a list'),
        ("p.jsonl", "[" * 100_000, "nests too deep"),
        ("p.csv", "prompt,expect\nHi, you,there\n", "line 2: has 3 cells under 2"),
        ("p.csv", 'prompt,expect\n"Open,a\nNext,b\n', "line 2: a quote is never closed"),
        ("p.csv", 'prompt\n"Hi" is short for\n', "line 2: .* text follows it"),
        ("p.csv", "```csv\nprompt\na\n```", "Markdown fence"),
        ("p.csv", "prompt,max_tokens\na,1.000\n", "whole number"),
        ("p.csv", "prompt,expect\n,a\n", "line 2: the prompt is empty"),
        ("p.csv", "question,answer\na,b\n", 'a column "prompt"'),
        ("p.csv", "prompt,Prompt\na,b\n", "two columns"),
        ("p.txt", "ok\ncafé\n".encode("cp1252"), "line 2: is not UTF-8"),
        ("p.xlsx", b"PK\x03\x04\x14\0\0\0", "not a text file"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_ambiguous_is_refused_with_its_line(saved, name, content, words):
    with pytest.raises(InputError, match=words):
        read_prompts(saved(name, content))


def test_numbers_and_accents_as_other_programs_write_them(saved):
    (prompt,) = read_prompts(saved("p.csv", "prompt,expect,max_tokens\ne\u0301,e\u0301,1.6E+01"))
    assert (prompt.text, prompt.expect, prompt.max_tokens) == ("e\u0301", ("\u00e9",), 16)


def test_too_many_prompts_are_refused(saved, monkeypatch):
    monkeypatch.setattr(prompts_module, "MAX_PROMPTS", 2)
    with pytest.raises(InputError, match="limit of 2 prompts"):
        read_prompts(saved("p.txt", "a\nb\nc\n"))


def test_samples_keep_their_replies_exactly_and_pair_up_across_files(saved):
    lines = (
        '{"prompt": "a", "text": " x\\n", "finish_reason": "stop"}\n{"prompt": "b", "text": null}'
    )
    first = read_samples(saved("s.jsonl", lines)).samples
    second = read_samples(saved("s.csv", 'Text;Prompt;Finish Reason\n;b;\n" x\n";a;STOP')).samples
    assert [(each.text, each.finish_reason) for each in first] == [(" x\n", "stop"), ("", None)]
    assert first == second[::-1]


def test_a_sheet_keeps_the_space_that_starts_a_reply(saved):
    assert read_samples(saved("s.csv", "prompt,text\na, Paris")).samples[0].text == " Paris"


def test_another_reply_to_one_prompt_is_another_observation(saved):
    samples = read_samples(saved("s.csv", "prompt,text\na,x\na,y\na,x")).samples
    ids = [each.prompt.id for each in samples]
    assert ids[0] == ids[2] != ids[1]


def test_damage_in_a_sample_reaches_the_oracle(saved):
    line = '{"prompt": "a", "text": "\\ud83d!", "values": [1, NaN]}'
    (sample,) = read_samples(saved("s.jsonl", line)).samples
    assert sample.text == "\ufffd!"
    assert math.isnan(sample.values[1])


def test_a_file_of_prompts_is_not_taken_for_empty_replies(saved):
    with pytest.raises(InputError, match='needs "text"'):
        read_samples(saved("s.jsonl", '{"prompt": "a", "response": "b"}'))
