// Model calls are stored as each framework or provider wrote them. This reads any of them as a list
// of blocks {kind, role, name, text}, by the fields that they have in common and not by their maker.
// Whatever it cannot read is shown as JSON, and the call as stored is always one click away.

const CONTAINERS = ["choices", "message", "messages", "generations", "candidates", "output", "parts", "response"];
const ROLES = { human: "user", ai: "assistant", model: "assistant", request: "user", response: "assistant",
  developer: "system", "system-prompt": "system", "user-prompt": "user", "retry-prompt": "user",
  system: "system", user: "user", assistant: "assistant" };
const TOOL_CALL = /^(function|function_call|.*tool[-_](call|use))$/;
const TOOL_RESULT = /^(tool|function_call_output|.*tool[-_](return|result|call_output))$/;

const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2) ?? "");
const asLine = (value) => (typeof value === "string" ? value : JSON.stringify(value) ?? "");

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The text in a message's content, however that is nested. */
const textOf = (content) =>
  Array.isArray(content) && content.length && content.every((part) => typeof part?.text === "string")
    ? content.map((part) => part.text).join("\n")
    : asLine(content);

function blocksOf(value, role) {
  if (!isPresent(value) || value === "") return [];
  if (Array.isArray(value)) return value.flatMap((item) => blocksOf(item, role));
  if (!isObject(value)) return [{ kind: "text", role, text: String(value) }];
  return knownBlocks(value, role) ?? [{ kind: "text", role, text: asText(value) }];
}

/** The blocks of an object that has the look of a message, or of something that holds messages. */
function knownBlocks(item, outerRole) {
  const kind = String(item.part_kind ?? item.type ?? item.role ?? item.kind ?? "");
  const role = [item.role, kind].filter((name) => Object.hasOwn(ROLES, name)).map((name) => ROLES[name])[0] ?? outerRole;
  if (isObject(item.data) && "content" in item.data) return knownBlocks({ type: kind, ...item.data }, role);

  const call = item.function ?? item.functionCall ?? (TOOL_CALL.test(kind) || "args" in item ? item : null);
  const name = item.tool_name ?? call?.name ?? item.name;
  const id = item.tool_call_id ?? item.call_id ?? item.tool_use_id ?? item.id;
  if (TOOL_RESULT.test(kind) || item.functionResponse) {
    return [{ kind: "result", id, name, text: textOf(item.content ?? item.output ?? item.functionResponse) }];
  }
  if (call && name) return [{ kind: "call", id, name, text: asLine(call.arguments ?? call.args ?? call.input) }];
  if (kind === "thinking" || kind === "reasoning") {
    const thoughts = blocksOf([item.thinking, item.summary, item.content], role);
    return thoughts.map((block) => ({ ...block, kind: "thinking" }));
  }
  if ("content" in item || "tool_calls" in item) {
    const thought = item.reasoning_content && { type: "thinking", thinking: item.reasoning_content };
    const blocks = blocksOf([thought, item.content, item.refusal], role);
    // LangChain keeps a tool call both in the content and beside it.
    return [...blocks, ...blocksOf(item.tool_calls, role).filter((call) => !blocks.some((block) => block.id && block.id === call.id))];
  }
  if (typeof item.text === "string" && "content_type" in item) return blocksOf(bodyOf(item.text), role);
  const inner = CONTAINERS.map((key) => item[key]).find((value) => typeof value === "object" && value !== null);
  return inner || typeof item.text === "string" ? blocksOf(inner ?? item.text, role) : null;
}

/** An HTTP body as JSON. A stream of events is put together into the message that it spells. */
function bodyOf(text) {
  const events = [...text.matchAll(/^data: ?(.*)$/gm)].map((match) => parsed(match[1])).filter(isObject);
  if (!events.length) return parsed(text) ?? text;
  const whole = events.findLast((event) => event.response?.output?.length);
  if (whole) return whole.response;
  const message = { role: "assistant", content: "", reasoning_content: "", tool_calls: [] };
  const addToCall = (index, id, name, piece) => {
    const place = Math.min(Number(index) || 0, events.length);
    const call = (message.tool_calls[place] ??= { type: "tool_call", id, name, arguments: "" });
    call.arguments += piece ?? "";
  };
  for (const { choices, delta: own, content_block: opened, index } of events) {
    const delta = choices?.[0]?.delta ?? own ?? {};
    message.content += delta.content ?? delta.text ?? "";
    message.reasoning_content += delta.reasoning_content ?? delta.thinking ?? "";
    for (const piece of delta.tool_calls ?? []) addToCall(piece.index, piece.id, piece.function?.name, piece.function?.arguments);
    if (opened?.name || delta.partial_json) addToCall(index, opened?.id, opened?.name, delta.partial_json);
  }
  return message.content || message.tool_calls.length ? message : events;
}

/** A call's request and reply as blocks. A call that counts for no model is a tool's own HTTP request. */
function readCall(call, pool) {
  const read = (value, role) => {
    try {
      return blocksOf(value, role);
    } catch {
      return [{ kind: "text", role, text: asText(value) }]; // a field that we know, holding something else
    }
  };
  if (call.seam === "http" && !call.usage.calls) {
    const asked = { kind: "call", name: pool[call.instructions].route, text: call.conversation.map((place) => asLine(pool[place])).join("\n") };
    return { sent: [], reply: [asked, { kind: "result", name: call.response?.status, text: asText(call.response?.text ?? call.response) }] };
  }
  const sent = call.conversation.flatMap((place) => read(pool[place], "user"));
  for (const block of sent.filter(({ kind }) => kind === "result")) {
    block.name ??= sent.find((other) => other.kind === "call" && other.id === block.id)?.name;
  }
  const isFunction = call.seam === "function" && !call.error;
  return { sent, reply: isFunction ? [{ kind: "text", role: "returned", text: asText(call.response) }] : read(call.response, "assistant") };
}
