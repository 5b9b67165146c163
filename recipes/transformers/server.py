# /// script
# requires-python = ">=3.9"
# dependencies = ["jinja2", "torch", "transformers"]
# ///
"""Serve a model on OpenAI's routes, through the plainest use of transformers.

`transformers serve` would do for some releases, but its routes and defaults change between them,
and a bisection must ask every release in the same way.
"""

import argparse
import json
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

DEFAULT_MAX_TOKENS = 64


class BadRequest(Exception):
    pass


class Engine:
    def __init__(self, name, device, dtype):
        self.name = name
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        # `torch_dtype` is the one spelling that both 4.x and 5.x understand.
        model = AutoModelForCausalLM.from_pretrained(name, torch_dtype=getattr(torch, dtype))
        self.model = model.to(device).eval()
        self.lock = threading.Lock()

    def complete(self, request):
        with self.lock:
            text, reason, tokens = self._generate(request["prompt"], request, add_special=True)
        logprobs = {
            "tokens": [token["token"] for token in tokens],
            "token_logprobs": [token["logprob"] for token in tokens],
            "top_logprobs": [
                {each["token"]: each["logprob"] for each in reversed(token["top_logprobs"])}
                for token in tokens
            ],
        }
        return {"text": text, "finish_reason": reason, "logprobs": logprobs if tokens else None}

    def chat(self, request):
        if not self.tokenizer.chat_template:
            raise BadRequest(f"{self.name} has no chat template; use /v1/completions")
        with self.lock:
            prompt = self.tokenizer.apply_chat_template(
                request["messages"], add_generation_prompt=True, tokenize=False
            )
            text, reason, tokens = self._generate(prompt, request, add_special=False)
        return {
            "message": {"role": "assistant", "content": text},
            "finish_reason": reason,
            "logprobs": {"content": tokens} if tokens else None,
        }

    def _generate(self, prompt, request, add_special):
        inputs = self.tokenizer(prompt, add_special_tokens=add_special, return_tensors="pt")
        ids = inputs["input_ids"].to(self.model.device)
        limit = request.get("max_tokens") or DEFAULT_MAX_TOKENS
        context = getattr(self.model.config, "max_position_embeddings", None) or float("inf")
        if not 0 < ids.shape[1] <= context - limit:
            raise BadRequest(f"{ids.shape[1]} + {limit} tokens do not fit a context of {context}")
        if request.get("seed") is not None:
            torch.manual_seed(request["seed"])
        alternatives = int(request.get("top_logprobs") or request.get("logprobs") or 0)
        output = self.model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=limit,
            return_dict_in_generate=True,
            output_scores=bool(alternatives),
            **sampling(request),
        )
        new = output.sequences[0, ids.shape[1] :].tolist()
        stops = self.model.generation_config.eos_token_id
        stopped = new[-1] in (stops if isinstance(stops, list) else [stops])
        new = new[:-1] if stopped else new
        tokens = [
            self._token(token, output.scores[place][0], alternatives)
            for place, token in enumerate(new if alternatives else [])
        ]
        text = self.tokenizer.decode(new, skip_special_tokens=True)
        return text, "stop" if stopped else "length", tokens

    def _token(self, token, scores, alternatives):
        logprobs = scores.float().log_softmax(-1).clamp(min=-9999)

        def entry(each):
            return {"token": self.tokenizer.decode([each]), "logprob": logprobs[each].item()}

        likeliest = logprobs.topk(alternatives).indices.tolist()
        return {**entry(token), "top_logprobs": [entry(each) for each in likeliest]}


def sampling(request):
    """Every value is given, so that none comes from the model's generation_config.json."""
    options = {"do_sample": False, "repetition_penalty": request.get("repetition_penalty", 1.0)}
    if request.get("temperature"):
        options["do_sample"] = True
        options["temperature"] = float(request["temperature"])
        options["top_p"] = float(request.get("top_p", 1))
        options["top_k"] = max(request.get("top_k", 0), 0)
    return options


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/v1/models":
            self._send(200, {"object": "list", "data": [{"id": self.server.engine.name}]})
        else:
            self._refuse(404, f"no route {self.path}")

    def do_POST(self):
        engine = self.server.engine
        routes = {"/v1/completions": engine.complete, "/v1/chat/completions": engine.chat}
        if self.path not in routes:
            return self._refuse(404, f"no route {self.path}")
        try:
            choice = routes[self.path](self._request())
        except BadRequest as error:
            return self._refuse(400, str(error))
        except Exception as error:
            traceback.print_exc()
            return self._refuse(500, repr(error))
        return self._send(200, {"model": engine.name, "choices": [{"index": 0, **choice}]})

    def _request(self):
        key, kind = ("messages", list) if "chat" in self.path else ("prompt", str)
        try:
            request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except ValueError as error:
            raise BadRequest(f"the body is not JSON: {error}") from None
        if not isinstance(request, dict) or not isinstance(request.get(key), kind):
            raise BadRequest(f'the body needs "{key}"')
        return request

    def _refuse(self, status, message):
        self._send(status, {"error": {"message": message}})

    def _send(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a name on the hub, or a folder")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="float32")
    options = parser.parse_args()
    engine = Engine(options.model, options.device, options.dtype)
    with Server((options.host, options.port), Handler) as server:
        server.engine = engine
        print(f"Serving {options.model} at http://{options.host}:{options.port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
