"""A stand-in for the Docker Engine API, after its reference, on a socket of the test's own.

It really runs the commands, as processes of this machine that get the container's environment and
nothing else. It isolates nothing: mounts are only checked, and ports are this machine's.
"""

import hashlib
import io
import json
import os
import re
import secrets
import signal
import socket
import struct
import subprocess
import tarfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingUnixStreamServer
from urllib.parse import parse_qsl, unquote, urlsplit

PATH = "/opt/image/bin:/usr/bin:/bin"


class Refusal(Exception):
    pass


class Run:
    """A container's process, or an exec's."""

    def __init__(self, config, container=None):
        self.config, self.container = config, container
        self.id = secrets.token_hex(32)
        self.process = None
        self.execs = []
        self.started = threading.Event()
        self.out_of_memory = False

    @property
    def code(self):
        code = self.process and self.process.poll()
        return code if code is None or code >= 0 else 128 - code

    @property
    def running(self):
        return self.process is not None and self.code is None

    def start(self, stdin):
        inherited = self.container.config["Env"] if self.container else []
        env = [f"PATH={PATH}", *inherited, *(self.config.get("Env") or [])]
        self.process = subprocess.Popen(
            [*(self.config.get("Entrypoint") or []), *self.config["Cmd"]],
            cwd=self.config.get("WorkingDir") or "/",
            env=dict(entry.split("=", 1) for entry in env),
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self.started.set()
        threading.Thread(target=lambda: (self.process.wait(), self.kill()), daemon=True).start()

    def kill(self):
        for run in (self, *self.execs):
            with suppress(ProcessLookupError):
                if run.process:
                    os.killpg(run.process.pid, signal.SIGKILL)
                    run.process.wait()

    def stream(self, connection, closes_stdin):
        self.started.wait()
        if self.process is None:
            return
        lock = threading.Lock()

        def send(number, pipe):
            with suppress(OSError), pipe:
                while data := pipe.read(32_768):
                    with lock:
                        connection.sendall(struct.pack(">BxxxL", number, len(data)) + data)

        def receive():
            with suppress(OSError):
                while data := connection.recv(32_768):
                    self.process.stdin.write(data)
                if closes_stdin:
                    self.process.stdin.close()

        if self.process.stdin:
            threading.Thread(target=receive, daemon=True).start()
        errors = threading.Thread(target=send, args=(2, self.process.stderr), daemon=True)
        errors.start()
        send(1, self.process.stdout)
        errors.join()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle_any(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = re.sub(r"^/v[\d.]+", "", unquote(url.path))
        try:
            for route, action in ROUTES.items():
                if match := re.fullmatch(route, f"{self.command} {path}"):
                    return action(self, *match.groups())
            raise Refusal(404, "page not found")
        except Refusal as refusal:
            return self.reply({"message": refusal.args[1]}, refusal.args[0])

    do_GET = do_POST = do_DELETE = handle_any  # noqa: N815

    def reply(self, document=None, status=200):
        body = b"" if document is None else json.dumps(document).encode()
        self.send_response(204 if document is None else status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def reply_events(self, *events):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for data in [*(json.dumps(event).encode() + b"\r\n" for event in events), b""]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def hijack(self):
        self.close_connection = True
        self.send_response(101, "UPGRADED")
        self.send_header("Content-Type", "application/vnd.docker.multiplexed-stream")
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", "tcp")
        self.end_headers()

    def container(self, name):
        for container in list(self.server.containers):
            if name in (container.id, container.name):
                return container
        raise Refusal(404, f"No such container: {name}")

    def running(self, name):
        if not (container := self.container(name)).running:
            raise Refusal(409, f"container {name} is not running")
        return container

    def image(self, name):
        images = self.server.images
        digest = images.get(name if ":" in name else f"{name}:latest", name)
        if digest not in images.values():
            raise Refusal(404, f"No such image: {name}")
        return {"Id": digest, "Config": {"Env": [f"PATH={PATH}"]}}

    def pull(self):
        name = f"{self.query['fromImage']}:{self.query['tag']}"
        self.server.pulls.append(name)
        self.server.registry_answers.wait()
        if name not in self.server.registry:
            return self.reply_events({"errorDetail": {"message": "manifest unknown"}})
        self.server.add_image(name, name.encode())
        return self.reply_events({"status": f"Downloaded newer image for {name}"})

    def build(self):
        with tarfile.open(fileobj=io.BytesIO(self.body)) as context:
            dockerfile = context.extractfile(self.query["dockerfile"]).read()
        self.server.builds.append(dockerfile)
        if not dockerfile.startswith(b"FROM"):
            raise Refusal(400, "dockerfile parse error on line 1: unknown instruction")
        self.server.add_image(self.query["t"], dockerfile)
        self.reply_events({"stream": "Step 1/1 : FROM\n"})

    def create(self):
        config = json.loads(self.body)
        self.image(config["Image"])
        for mount in config["HostConfig"].get("Mounts", []):
            if not os.path.exists(mount["Source"]):  # noqa: PTH110
                raise Refusal(400, f"bind source path does not exist: {mount['Source']}")
        container = Run(config)
        container.name = self.query.get("name")
        self.server.containers.append(container)
        self.server.created.append(config)
        self.reply({"Id": container.id, "Warnings": []}, 201)

    def list(self):
        (wanted,) = json.loads(self.query["filters"])["label"]
        key, value = wanted.split("=", 1)
        listed = [{"Id": c.id, "Labels": c.config["Labels"]} for c in list(self.server.containers)]
        self.reply([entry for entry in listed if entry["Labels"].get(key) == value])

    def attach(self, name):
        container = self.container(name)
        self.hijack()
        container.stream(self.connection, container.config["StdinOnce"])

    def start(self, name):
        if self.server.start_failure:
            raise Refusal(500, self.server.start_failure)
        container = self.container(name)
        container.start(container.config["OpenStdin"])
        self.reply()

    def wait(self, name):
        container = self.container(name)
        container.process.wait()
        self.reply({"StatusCode": container.code})

    def inspect(self, name):
        self.reply({"State": {"OOMKilled": self.container(name).out_of_memory}})

    def kill(self, name):
        self.running(name).process.send_signal(signal.Signals[self.query["signal"]])
        self.reply()

    def remove(self, name):
        container = self.container(name)
        if container.running and self.query.get("force", "").lower() not in ("1", "true"):
            raise Refusal(409, "You cannot remove a running container")
        container.kill()
        container.started.set()
        self.server.containers.remove(container)
        self.reply()

    def exec_create(self, name):
        run = Run(json.loads(self.body), self.running(name))
        run.container.execs.append(run)
        self.server.execs[run.id] = run
        self.reply({"Id": run.id}, 201)

    def exec_start(self, name):
        run = self.server.execs[name]
        self.hijack()
        run.start(run.config["AttachStdin"])
        run.stream(self.connection, closes_stdin=True)

    def exec_inspect(self, name):
        run = self.server.execs[name]
        self.reply({"Running": run.running, "ExitCode": run.code})

    def log_message(self, *_):
        pass


ROUTES = {
    "GET /version": lambda handler: handler.reply({"ApiVersion": "1.47"}),
    "GET /info": lambda handler: handler.reply({"SecurityOptions": handler.server.security}),
    "GET /images/(.+)/json": lambda handler, name: handler.reply(handler.image(name)),
    "POST /images/create": Handler.pull,
    "POST /build": Handler.build,
    "POST /containers/create": Handler.create,
    "GET /containers/json": Handler.list,
    "GET /containers/([^/]+)/json": Handler.inspect,
    "POST /containers/([^/]+)/attach": Handler.attach,
    "POST /containers/([^/]+)/start": Handler.start,
    "POST /containers/([^/]+)/wait": Handler.wait,
    "POST /containers/([^/]+)/kill": Handler.kill,
    "DELETE /containers/([^/]+)": Handler.remove,
    "POST /containers/([^/]+)/exec": Handler.exec_create,
    "POST /exec/([^/]+)/start": Handler.exec_start,
    "GET /exec/([^/]+)/json": Handler.exec_inspect,
}


class StandIn(ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, path):
        super().__init__(str(path), Handler)
        self.images, self.execs = {}, {}
        self.containers, self.created, self.pulls, self.builds = [], [], [], []
        self.registry = {"engine:1", "engine:2"}
        self.registry_answers = threading.Event()
        self.registry_answers.set()
        self.security = ["name=seccomp,profile=builtin"]
        self.start_failure = None
        self.connections = []
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def add_image(self, name, content):
        self.images[name] = f"sha256:{hashlib.sha256(content).hexdigest()}"

    def verify_request(self, connection, _):
        self.connections.append(connection)
        return True

    def handle_error(self, *_):
        """Clients hang up in these tests, on purpose."""

    def server_close(self):
        self.shutdown()
        super().server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        for container in self.containers:
            container.kill()
