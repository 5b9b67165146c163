import socket

import pytest

from bisector.records.errors import InputError
from bisector.trial.endpoint import EndpointDown
from tests.protocols.endpoints import completion, exchange, sample
from tests.protocols.server import MODELS, serve


@pytest.mark.parametrize(
    "typed", ["{}/", "{}/v1", " {}/v1/ ", "{}/v1/completions", "{}/v1/chat/completions"]
)
def test_an_address_may_be_pasted_with_its_route(typed):
    with serve(completion("ok")) as server:
        sample(typed.format(server.url))
        sample(typed.format(server.url.removeprefix("http://")))
    assert [request.path for request in server.requests] == ["/v1/completions"] * 2


def test_a_prefix_is_kept_and_a_triton_route_names_the_model():
    with serve({"text_output": "ok"}) as server:
        sample(f"{server.url}/team/v2/models/bls/generate", "triton")
    assert server.requests[0].path == "/team/v2/models/bls/generate"


def test_the_key_is_sent_as_a_bearer_token():
    assert exchange(completion("ok"), key="k\n")[0].headers["Authorization"] == "Bearer k"


def test_nothing_listening_is_down_and_the_message_holds_no_password():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(EndpointDown, match="Is the server running") as raised:
            sample(f"http://me:hunter2@127.0.0.1:{unused.getsockname()[1]}")
    assert "hunter2" not in str(raised.value)


def test_a_wrong_key_is_not_a_symptom():
    with serve((401, b"bad key")) as server, pytest.raises(EndpointDown, match="401: bad key"):
        sample(server.url)


def test_a_server_that_is_still_loading_is_waited_for():
    states = iter([(503, b"Loading model"), MODELS])
    with serve(completion("ok"), ready=lambda: next(states)) as server:
        assert sample(server.url).samples[0].text == "ok"


def test_a_gateway_need_not_list_models():
    with serve(completion("ok"), ready=lambda: (404, b"")) as server:
        assert sample(server.url, model="m").samples[0].text == "ok"


@pytest.mark.parametrize(
    ("url", "protocol"),
    [
        ("ftp://127.0.0.1", "shortfin"),
        ("http://127.0.0.1:port", "shortfin"),
        ("http://127.0.0.1:99999", "shortfin"),
        ("http://", "shortfin"),
        ("http://127.0.0.1", "command"),
        ("http://127.0.0.1", "http"),
    ],
)
def test_what_cannot_be_sampled_is_refused_before_any_request(url, protocol):
    with pytest.raises(InputError):
        sample(url, protocol)
