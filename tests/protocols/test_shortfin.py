import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bisector.protocols.failures import Unreadable
from bisector.protocols.shortfin import parse_reply
from tests.protocols.endpoints import exchange

PIECES = ["data: ", "data(a1): ", "[DONE]", "\n", "\n\n", "{", "}", '"responses"', ":", "[", "]"]
TRICKY = st.lists(st.sampled_from(PIECES) | st.text(max_size=4)).map("".join)
TEXTS = TRICKY.filter(lambda text: "data" not in text and "[DONE]" not in text)


def new_format(text):
    return json.dumps({"responses": [{"prompt": "Hello", "responses": [{"text": text}]}]})


def test_sampling_goes_where_shortfin_reads_it():
    request, reply = exchange(new_format("Hi").encode(), "shortfin", sampling={"stream": False})
    assert request.path == "/generate"
    assert request.body == {
        "text": "Hello",
        "sampling_params": {"max_completion_tokens": 64, "temperature": 0},
        "stream": False,
    }
    assert (reply.text, reply.finish_reason) == ("Hi", None)


@pytest.mark.parametrize("text", ["one\n\ntwo\n", "a\n\ndata: b", '{"a": 1}', "", " x ", "\n\n"])
def test_the_old_format_is_not_read_as_server_sent_events(text):
    assert exchange(f"data: {text}\n\n".encode(), "shortfin")[1].text == text


def test_a_page_is_not_a_reply():
    assert "found <html>" in exchange(b"<html>", "shortfin")[1].error


@given(TEXTS)
def test_any_text_survives_both_formats(text):
    assert parse_reply(f"data: {text}\n\n") == text
    assert parse_reply(new_format(text)) == text


@given(st.lists(TEXTS, max_size=5))
def test_any_text_survives_both_kinds_of_stream(deltas):
    done = "data: [DONE]\n\n"
    so_far = ["".join(deltas[: n + 1]) for n in range(len(deltas))]
    assert parse_reply("".join(f"data: {text}\n\n" for text in so_far) + done) == "".join(deltas)
    assert parse_reply("".join(f"data(a1): {d}\n\n" for d in deltas) + done) == "".join(deltas)


@given(TRICKY)
def test_any_body_gives_text_or_a_message(body):
    with suppress(Unreadable):
        assert isinstance(parse_reply(body), str)
