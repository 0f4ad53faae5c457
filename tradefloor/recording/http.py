"""HTTP requests and responses as calls. No host, header or credential is part of either."""

import base64
import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import orjson

from tradefloor.core.canonical import Json, JsonObject
from tradefloor.core.redaction import is_secret_name, learn_secrets
from tradefloor.recording.calls import WIRE, Reply, Request
from tradefloor.recording.failures import NoAnswer, StatusError, is_transient

_CREDENTIAL = re.compile(
    r"(api|access|auth|client|refresh|id|secret|subscription)[_-]?(key|token|secret)"
    r"|password|authorization|client_assertion",
    re.IGNORECASE,
)
# In an address these are credentials too, though in a body they may be data.
_CREDENTIAL_IN_QUERY = re.compile(r"key|token|secret|sig|signature|appid|x-amz-.*", re.IGNORECASE)
_CONVERSATIONS = ("messages", "input", "contents", "prompt", "inputs")
_COMPLETIONS = ("/completions", "/responses", "/messages")
_SYSTEM = ("system", "instructions", "systemInstruction", "system_instruction")
_ABOUT_THE_CALLER = ("user", "metadata", "prompt_cache_key", "safety_identifier")
_TOKENS = {
    "input": ("prompt_tokens", "input_tokens", "promptTokenCount", "inputTokens"),
    "output": ("completion_tokens", "output_tokens", "candidatesTokenCount", "outputTokens"),
    "cached": ("cached_tokens", "cachedContentTokenCount"),
    # These come on top of the counts above.
    "read": ("cache_read_input_tokens",),
    "written": ("cache_creation_input_tokens",),
    "thought": ("thoughtsTokenCount",),
}


class Response(NamedTuple):
    """`headers` are named in lower case, and `content` is not compressed."""

    status: int
    headers: Mapping[str, str]
    content: bytes


PLACEHOLDER_TOKEN = Response(
    200,
    {"content-type": "application/json"},
    b'{"access_token": "placeholder", "token_type": "Bearer", "expires_in": 0}',
)


def learn_credentials(url: str, headers: Mapping[str, str]) -> None:
    """Note what a request carries, since a provider may echo it or an error may quote it."""
    secrets = [urlsplit(url).password or ""] if "@" in url else []
    for name, value in headers.items():
        if name.lower() == "cookie":
            secrets += [pair.partition("=")[2] for pair in str(value).split(";")]
        elif is_secret_name(name) and "idempotency" not in name.lower():
            secrets.append(str(value).rpartition(" ")[2])
    learn_secrets(secrets)
    if "?" in url:
        _query(url)


class Sent:
    """A request on its way out. `request` is what its key is made from."""

    def __init__(self, method: str, url: str, headers: Mapping[str, str], content: bytes) -> None:
        kind = next((str(v) for name, v in headers.items() if name.lower() == "content-type"), "")
        body = _body(content, kind)
        fields = body if isinstance(body, dict) else {}
        self.is_fetch = method in ("GET", "HEAD", "OPTIONS")
        self.is_sign_in = "grant_type" in fields  # OAuth: it comes and goes as tokens expire
        self.is_for_model = any(name in fields for name in _CONVERSATIONS)
        path = urlsplit(url).path
        self._is_for_completion = self.is_for_model and path.endswith(_COMPLETIONS)
        if self.is_for_model:
            # The rest of the path belongs to the endpoint, unless it is what names the model.
            route = path.rpartition("/")[2] if "model" in fields else path
            self.request = _model_request(f"{method} {route}", fields)
        else:
            message = {"path": path, "query": _query(url), "body": body}
            self.request = Request(WIRE, {"route": method}, [message], repeatable=self.is_fetch)

    def reply(self, response: Response) -> Reply:
        """The response as it is stored. One that is a failure and not an answer is raised."""
        status, headers, content = response
        if status == 401 or is_transient(status) or (status >= 400 and self.is_for_model):
            raise StatusError(status, headers, f"HTTP {status}: {content.decode(errors='replace')}")
        if status == 200 and self._is_for_completion:  # a mere hook may rightly answer so
            if "text/html" in headers.get("content-type", ""):
                raise NoAnswer("a web page")
            if not content.strip():
                raise NoAnswer("an empty response")
        stored: JsonObject = {"status": status, "content_type": headers.get("content-type")}
        if "location" in headers:
            _query(headers["location"])
            stored["location"] = (
                urlsplit(headers["location"])._replace(scheme="", netloc="").geturl()
            )
        try:
            stored["text"] = content.decode()
        except UnicodeDecodeError:
            stored["base64"] = base64.b64encode(content).decode()
        documents = _documents(content)
        for document in documents:
            _without_credentials(document)
            if self.is_for_model and (error := document.get("error")):
                raise NoAnswer(f"the error {orjson.dumps(error).decode()}")
        if self.is_fetch or "location" in stored:
            return Reply(stored, is_model_call=False)
        return _metered(stored, documents)


def response_of(stored: JsonObject) -> Response:
    """The response that `Sent.reply` stored."""
    headers = {"content-type": stored["content_type"], "location": stored.get("location")}
    content = stored["text"].encode() if "text" in stored else base64.b64decode(stored["base64"])
    return Response(stored["status"], {k: v for k, v in headers.items() if v}, content)


def _without_credentials(fields: JsonObject) -> JsonObject:
    names = [name for name in fields if _CREDENTIAL.fullmatch(name)]
    learn_secrets(fields[name] for name in names if isinstance(fields[name], str))
    return {name: value for name, value in fields.items() if name not in names}


def _query(url: str) -> list[list[str]]:
    pairs = sorted(parse_qsl(urlsplit(url).query, keep_blank_values=True))
    patterns = _CREDENTIAL, _CREDENTIAL_IN_QUERY
    secret = {name for name, _ in pairs if any(each.fullmatch(name) for each in patterns)}
    learn_secrets(value for name, value in pairs if name in secret)
    return [[name, value] for name, value in pairs if name not in secret]


def _body(content: bytes, kind: str) -> Json:
    with suppress(orjson.JSONDecodeError):
        body = orjson.loads(content)
        return _without_credentials(body) if isinstance(body, dict) else body
    if boundary := kind.partition("boundary=")[2].strip('"'):  # drawn afresh for each request
        content = content.replace(boundary.encode(), b"boundary")
    try:
        text = content.decode()
    except UnicodeDecodeError:
        return {"sha256": hashlib.sha256(content).hexdigest()}
    if "x-www-form-urlencoded" not in kind:
        return text
    form: dict[str, str] = {}
    for name, value in parse_qsl(text, keep_blank_values=True):
        form[name] = f"{form[name]}&{value}" if name in form else value
    return _without_credentials(form)


def _model_request(route: str, fields: JsonObject) -> Request:
    """Sort a body's fields under the names that refusals use. What is left over is a setting."""
    rest = {name: value for name, value in fields.items() if name not in _ABOUT_THE_CALLER}
    said = rest.pop(next(name for name in _CONVERSATIONS if name in rest))
    messages = list(said) if isinstance(said, list) else [{"role": "user", "content": said}]
    system = next((rest.pop(name) for name in _SYSTEM if name in rest), None)
    first = messages[0] if messages else None
    if system is None and isinstance(first, dict) and first.keys() == {"role", "content"}:
        system = messages.pop(0)["content"] if first["role"] == "system" else None
    schemas = {"response_format": rest.pop("response_format", None)}
    for name in ("text", "output_config"):
        if isinstance(rest.get(name), dict) and "format" in rest[name]:
            rest[name] = dict(rest[name])
            schemas[name] = rest[name].pop("format")
    tools = rest.pop("tools", None)
    if isinstance(tools, list):  # a remote tool, such as an MCP server, carries its own credentials
        tools = [_tool(tool) if isinstance(tool, dict) else tool for tool in tools]
    instructions = {
        "route": route,
        "system": system,
        "model": rest.pop("model", None),
        "tools": tools,
        "answer_schema": {name: schema for name, schema in schemas.items() if schema} or None,
        "settings": rest,
    }
    return Request(WIRE, instructions, messages)


def _tool(tool: JsonObject) -> JsonObject:
    return {name: value for name, value in _without_credentials(tool).items() if name != "headers"}


def _documents(content: bytes) -> list[JsonObject]:
    """The JSON objects in a response: one, or one to a line if it is a stream."""
    documents: list[Json] = []
    try:
        whole = orjson.loads(content)
        documents = whole if isinstance(whole, list) else [whole]
    except orjson.JSONDecodeError:
        for line in content.splitlines():
            with suppress(orjson.JSONDecodeError):
                documents.append(orjson.loads(line.removeprefix(b"data:")))
    return [document for document in documents if isinstance(document, dict)]


def _metered(stored: JsonObject, documents: list[JsonObject]) -> Reply:
    """In a stream, each count is the total so far."""
    model = None
    reported: dict[str, int] = {}
    for document in documents:
        for holder in _objects(document, "response", "message"):
            name = holder.get("model") or holder.get("modelVersion")
            model = name if isinstance(name, str) else model
            for usage in _objects(holder, "usage", "usageMetadata")[1:]:
                for counts in _objects(usage, "prompt_tokens_details", "input_tokens_details"):
                    reported |= {k: v for k, v in counts.items() if type(v) is int and v > 0}
    tokens = {kind: max(reported.get(n, 0) for n in names) for kind, names in _TOKENS.items()}
    return Reply(
        stored,
        model,
        tokens["input"] + tokens["read"] + tokens["written"],
        tokens["output"] + tokens["thought"],
        cache_read_tokens=tokens["cached"] + tokens["read"],
        cache_write_tokens=tokens["written"],
    )


def _objects(holder: JsonObject, *names: str) -> list[JsonObject]:
    """An object, and those of its named fields that are objects."""
    return [holder, *(holder[name] for name in names if isinstance(holder.get(name), dict))]
