"""Nothing leaves unseen: it is recorded, or explicitly allowed, or stopped before it is sent."""

import asyncio
import gzip
import http.client
import json
import multiprocessing
import os
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

import httpx
import numpy as np
import pandas as pd
import pydantic
import pytest
import requests

import tradefloor as tf
from tests.recording.decisions import answers, chat, decide, rows
from tests.recording.test_wire import body, content, plain_urllib
from tradefloor.core.errors import RunStopped
from tradefloor.integrations import ReplayMiss, callable_agent, recorded, unrecorded
from tradefloor.recording.gateway import _upstreams
from tradefloor.recording.limits import Budget, BudgetSpent
from tradefloor.recording.wire import recorded_calls_only

REQUEST = b"GET /quote HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
EMPTY = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"


@pytest.fixture
def listener():
    """A loopback server that notes the first bytes of each connection, and answers with `reply`."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                if heard := self.request.recv(65536):
                    server.heard.append(heard)
                    for piece in server.reply(heard):
                        self.request.sendall(piece)

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    server.heard, server.reply, server.daemon_threads = [], lambda heard: [EMPTY], True
    server.url = "http://{}:{}".format(*server.server_address)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def raw_http(address, message=REQUEST):
    with socket.create_connection(address) as connection:
        connection.sendall(message)
        return connection.recv(15).decode()


def raw_tls(address):
    with socket.create_connection(address) as connection:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(connection, server_hostname="localhost")


def stream(address, **tls):
    async def talk():
        reader, writer = await asyncio.open_connection(*address, **tls)
        with closing(writer):
            writer.write(REQUEST)
            return (await reader.read(15)).decode()

    return asyncio.run(asyncio.wait_for(talk(), 20))


def tls_stream(address):
    return stream(address, ssl=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), server_hostname="localhost")


@pytest.mark.parametrize("route", [raw_http, raw_tls, stream, tls_stream])
@pytest.mark.parametrize("options", [{}, {"instructions": "it is the model"}])
def test_what_cannot_be_recorded_stops_the_run_unsent_even_if_swallowed(route, options, listener):
    def careless(payload):
        with suppress(Exception):
            route(listener.server_address)

    with pytest.raises(RunStopped, match=r"(127.0.0.1|localhost).*@tradefloor.* allow="):
        decide(callable_agent(careless, **options))
    assert listener.heard == []


def test_a_database_and_what_is_allowed_pass_live_and_in_replay(listener, path):
    def function(payload):
        raw_http(listener.server_address, b"*1\r\n$4\r\nPING\r\n")
        with unrecorded():
            httpx.get(listener.url)
        return raw_http(listener.server_address), requests.get(listener.url).status_code

    for _ in range(2):
        assert answers(callable_agent(function, transcript=path, allow="127.0.0.1"))
    assert (len(listener.heard), rows(path, "call")) == (8, [])


def test_an_allowed_host_does_not_let_a_model_go_unrecorded(server, path):
    for _ in range(2):
        answers(callable_agent(chat(server), transcript=path, allow="*"))
    assert server.count == 1


@pytest.mark.parametrize("route", [urllib.request.urlopen, httpx.get, None])
def test_a_native_agent_reaches_no_vendor_in_a_recorded_run(route, listener):
    class Native:
        def act(self, obs):
            route(listener.url) if route else raw_http(listener.server_address)

    with pytest.raises(RunStopped, match="outside an adapter"), recorded_calls_only():
        tf.evaluate({"mine": Native()}, seed=1, universe=tf.Universe.random(2, seed=1), days=1)
    assert listener.heard == []


def by_http_client(url, prompt):
    with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
        connection.request("POST", "/v1/chat/completions", json.dumps(body(prompt)))
        return content(json.load(connection.getresponse()))


def by_curl(url, prompt):
    from curl_cffi.requests import post

    return content(post(f"{url}/v1/chat/completions", json=body(prompt)).json())


async def by_async_curl(url, prompt):
    from curl_cffi.requests import AsyncSession

    async with AsyncSession() as session:
        return content((await session.post(f"{url}/v1/chat/completions", json=body(prompt))).json())


async def by_aiohttp(url, prompt):
    import aiohttp

    async with aiohttp.ClientSession(url) as session:
        response = await session.post("/v1/chat/completions", json=body(prompt))
        return content(await response.json())


def by_httplib2(url, prompt):
    import httplib2

    sent = json.dumps(body(prompt))
    return content(
        json.loads(httplib2.Http().request(f"{url}/v1/chat/completions", "POST", sent)[1])
    )


def dspy_model(url):
    import dspy

    return dspy.LM("openai/m", api_base=f"{url}/v1", api_key="placeholder", cache=False)


def by_dspy(url, prompt):
    return dspy_model(url)(prompt)[0]


async def by_async_dspy(url, prompt):
    return (await dspy_model(url).acall(prompt))[0]


OTHERS = [by_curl, by_async_curl, by_aiohttp, by_httplib2, by_dspy, by_async_dspy]


@pytest.mark.parametrize(
    "client", [by_http_client, *(pytest.param(each, marks=pytest.mark.sdks) for each in OTHERS)]
)
def test_other_libraries_are_recorded_and_budgeted_with_or_without_a_file(client, server, path):
    def agent(prompt, **options):
        return callable_agent(lambda _: client(server.url, prompt), **options)

    assert answers(agent("buy", transcript=path)) == answers(agent("buy", transcript=path))
    with pytest.raises(ReplayMiss, match="the prompt"):
        decide(agent("sell", transcript=path))
    with pytest.raises(BudgetSpent):
        decide(agent("buy", budget=Budget(calls=1)), 2)
    assert server.count == 2


def test_a_vendors_links_cookies_and_compression_replay(listener, path):
    packed = gzip.compress(b"calm")
    listener.reply = lambda heard: [
        b'HTTP/1.1 200 OK\r\nLink: </news?page=2>; rel="next"\r\nSet-Cookie: visit=1\r\n'
        b"Content-Encoding: gzip\r\nConnection: close\r\n\r\n" + packed
    ]

    def function(payload):
        response = requests.get(listener.url)
        raw = gzip.decompress(urllib.request.urlopen(listener.url).read()).decode()
        return response.text, response.links["next"]["url"], list(response.cookies.keys()), raw

    for _ in range(2):
        got = answers(callable_agent(function, transcript=path))
        assert got == [["calm", "/news?page=2", ["visit"], "calm"]]
    assert len(listener.heard) == 2


@pytest.mark.parametrize(
    "get", [httpx.get, requests.get, lambda u: urllib.request.urlopen(u).read()]
)
def test_a_response_that_trickles_is_cut_at_the_deadline(get, listener, monkeypatch):
    def trickle(heard):
        yield b"HTTP/1.1 200 OK\r\n\r\n"
        for _ in range(600):
            time.sleep(0.05)
            yield b" "
        finished.append(True)

    finished, listener.reply = [], trickle
    monkeypatch.setattr("tradefloor.integrations.adapter.DEFAULT_TIMEOUT", 0.3)
    [result] = decide(callable_agent(lambda _: str(get(listener.url))))
    assert "timeout of 0.3 s" in result.failure
    assert not finished


def test_a_tool_behind_a_proxy_connects_only_when_it_is_live(listener, path):
    def function(payload):
        with pytest.raises(requests.exceptions.ProxyError):
            requests.get(listener.url.replace("http", "https"), proxies={"https": listener.url})

    listener.reply = lambda heard: [b"HTTP/1.1 403 Forbidden\r\n\r\n"]
    for _ in range(2):
        answers(callable_agent(function, transcript=path))
    assert [heard[:7] for heard in listener.heard] == [b"CONNECT"]


def test_tls_to_a_database_passes(listener, monkeypatch):
    monkeypatch.setattr(
        "tradefloor.recording.sockets._DATABASE_PORTS", {listener.server_address[1]}
    )
    [result] = decide(callable_agent(lambda _: raw_tls(listener.server_address)))
    assert result.error.startswith("SSLError")  # the listener speaks no TLS
    assert len(listener.heard) == 1


@pytest.mark.sdks
def test_grpc_stops_the_run_unsent(listener):
    import grpc

    with grpc.insecure_channel(listener.url.removeprefix("http://")) as channel:
        agent = callable_agent(lambda _: channel.unary_unary("/quotes/Get")(b"", timeout=5))
        with pytest.raises(RunStopped, match=r"gRPC to reach 127\.0\.0\.1"):
            decide(agent)
    assert listener.heard == []


# Child processes

CHILD = """
import json, os, sys, urllib.request
for line in sys.stdin:
    url = (sys.argv[1] or os.environ["OPENAI_BASE_URL"]) + "/chat/completions"
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": line}]}).encode()
    try:
        print(json.load(urllib.request.urlopen(url, body))["choices"][0]["message"]["content"])
    except OSError:
        print("hold")
    sys.stdout.flush()
"""


def in_a_child(prompt, url=""):
    command = [sys.executable, "-S", "-c", CHILD, url]
    return subprocess.run(command, input=prompt, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def upstream(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.base_url)
    return server


@pytest.mark.parametrize("has_own_address", [False, True])
def test_a_childs_calls_are_recorded_budgeted_and_refused(has_own_address, upstream, path):
    def agent(prompt, **options):
        url = upstream.base_url if has_own_address else ""
        return callable_agent(lambda _: in_a_child(prompt, url), **options)

    [live] = decide(agent("buy", transcript=path))
    assert (live.answer, live.usage.input_tokens) == ("answer 1", 100)
    assert decide(agent("buy", transcript=path)) == [live]
    with pytest.raises(ReplayMiss, match="the prompt"):
        decide(agent("sell", transcript=path))
    with pytest.raises(BudgetSpent):
        decide(agent("buy", budget=Budget(calls=0)))
    assert upstream.count == 1
    assert os.environ["OPENAI_BASE_URL"] == upstream.base_url


@pytest.mark.parametrize(
    ("host", "address"),
    [("localhost", "http://localhost:11434"), ("localhost:8", "http://localhost:8")],
)
def test_a_bare_ollama_host_keeps_the_port_that_its_clients_assume(host, address):
    assert _upstreams({"OLLAMA_HOST": host})["OLLAMA_HOST"] == address


def test_a_childs_own_tls_stops_the_run(listener):
    url = listener.url.replace("http", "https")
    with pytest.raises(RunStopped, match="TLS in a child process"):
        decide(callable_agent(lambda _: in_a_child("buy", url)))
    assert listener.heard == []


def test_one_child_serves_a_whole_episode_and_no_other(upstream, path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    start = partial(subprocess.Popen, [sys.executable, "-S", "-c", CHILD, ""], **pipes)

    def setup():
        with start() as child:
            yield {"child": child}

    def ask(payload, child):
        print(payload, file=child.stdin)
        return child.stdout.readline().strip()

    for _ in range(2):
        agent = callable_agent(ask, setup=setup, transcript=path)
        assert answers(agent, 2) == ["answer 1", "answer 2"]
    assert [row["step"] for row in rows(path, "call")] == [0, 1]

    kept = []
    agent = callable_agent(
        ask, setup=lambda: {"child": (kept or [kept.append(start()), *kept])[-1]}
    )
    decide(agent)
    with kept[0], pytest.raises(RunStopped, match="outlived its episode"):
        decide(agent, seed=2)


def test_a_spawned_process_uses_the_gateway_and_a_forked_one_is_stopped(upstream, path):
    def spawning(payload):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(os.getenv, "OPENAI_BASE_URL").result()

    def forking(payload):
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            return pool.submit(plain_urllib, upstream.url, "buy").result()

    assert answers(callable_agent(spawning))[0].endswith("/OPENAI_BASE_URL")
    with pytest.raises(RunStopped, match="forked"):
        decide(callable_agent(forking, transcript=path))
    assert upstream.count == 0


# Recorded tools


@dataclass
class Quote:
    status: str
    taken: float


def test_a_recorded_tool_is_not_run_in_replay_and_may_use_any_route(listener, server, path):
    ask = chat(server)

    @recorded
    def quote(symbol: str) -> Quote:
        if symbol == "?":
            raise KeyError(symbol)
        return Quote(raw_http(listener.server_address) + ask(symbol), time.time())

    @recorded
    async def now():
        return time.time()

    def agent(symbol):
        async def function(payload):
            with pytest.raises(KeyError):
                quote("?")
            return ask([quote(symbol).taken, await now(), await now()])

        return callable_agent(function, transcript=path)

    [live] = decide(agent("ACME"))
    assert (live.error, live.usage.calls) == (None, 2)
    assert decide(agent("ACME")) == [live]
    with pytest.raises(ReplayMiss, match="recorded 'ACME', now 'BOLT'"):
        decide(agent("BOLT"))
    assert (len(listener.heard), server.count) == (1, 2)
    assert quote("ACME").status.startswith("HTTP/1.1 200")


def test_a_recorded_tool_gets_its_iterators_unread(path):
    @recorded
    def total(first, named):
        return sum(first) + sum(named["rest"])

    [live] = decide(
        callable_agent(lambda _: str(total(iter([1]), {"rest": iter([2, 4])})), transcript=path)
    )
    assert live.answer == "7"


def test_a_recorded_tool_gets_a_models_iterators_unread_and_is_known_by_the_rest(path):
    class Query(pydantic.BaseModel):
        scale: int
        numbers: Iterable[int]
        inner: "list[Query]" = []

    @recorded
    def total(query):
        return query.scale * sum(query.numbers) + sum(map(total, query.inner))

    def agent(scale):
        query = Query(scale=scale, numbers=[1, 2], inner=[Query(scale=1, numbers=[4])])
        return callable_agent(lambda _: str(total(query)), transcript=path)

    assert answers(agent(10)) == answers(agent(10)) == ["34"]
    with pytest.raises(tf.ReplayMiss, match="scale"):
        answers(agent(20))


def test_a_recorded_tool_takes_models_that_iterate_or_refer_to_themselves(path):
    class Numbers(pydantic.RootModel[Iterable[int]]):
        def __iter__(self):
            return iter(self.root)

    class Node(pydantic.BaseModel):
        keys: "list[Node]" = []
        parent: "Node | None" = pydantic.Field(None, exclude=True)

    @recorded
    def total(numbers, node):
        return sum(numbers) + len(node.keys)

    root = Node()
    root.keys.append(Node(parent=root))
    agent = callable_agent(lambda _: str(total(Numbers([1, 2]), root)), transcript=path)
    assert answers(agent) == ["4"]


@pytest.mark.parametrize(
    "argument",
    [np.int64, np.arange, lambda n: pd.Series([1], [n]), lambda n: [pd.DataFrame({"close": [n]})]],
)
def test_a_recorded_tool_is_not_replayed_for_another_array(argument, path):
    describe, given = recorded(lambda value: str(value)), [argument(2)]
    agent = partial(callable_agent, lambda _: describe(given.pop()), transcript=path)
    live = decide(agent())
    given.append(argument(2))
    assert decide(agent()) == live
    given.append(argument(3))
    with pytest.raises(ReplayMiss):
        decide(agent())
