// The four model APIs that the hosts speak, as far as a scripted model needs them.

const events = (list) => list.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
const data = (list) => list.map((item) => `data: ${JSON.stringify(item)}\n\n`).join("");
const textOf = (content) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n");
const userText = (messages) =>
  messages
    .filter(({ role }) => role === "user")
    .map((message) => textOf(message.content ?? message.parts))
    .join("\n");

const chatCompletions = {
  path: /\/chat\/completions/,
  prompt: (body) => userText(body.messages),
  results: (body) => body.messages.map((message) => [message.tool_call_id, textOf(message.content)]),
  reply(call) {
    const chunk = (delta, finish_reason) => ({
      id: "m",
      object: "chat.completion.chunk",
      model: "scripted",
      choices: [{ index: 0, delta, finish_reason }],
    });
    const called = call && { name: call.name, arguments: JSON.stringify(call.input) };
    const delta = call
      ? { tool_calls: [{ index: 0, id: call.id, type: "function", function: called }] }
      : { content: "done" };
    return `${data([chunk({ role: "assistant", ...delta }, null), chunk({}, call ? "tool_calls" : "stop")])}data: [DONE]\n\n`;
  },
};

const messages = {
  path: /\/v1\/messages(\?|$)/,
  prompt: (body) => userText(body.messages),
  results: (body) =>
    body.messages.flatMap(({ content }) => content).map((block) => [block.tool_use_id, textOf(block.content)]),
  reply(call) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const message = {
      id: crypto.randomUUID(),
      type: "message",
      role: "assistant",
      model: "scripted",
      content: [],
      usage,
    };
    const content_block = call
      ? { type: "tool_use", id: call.id, name: call.name, input: {} }
      : { type: "text", text: "" };
    const delta = call
      ? { type: "input_json_delta", partial_json: JSON.stringify(call.input) }
      : { type: "text_delta", text: "done" };
    return events([
      { type: "message_start", message },
      { type: "content_block_start", index: 0, content_block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ]);
  },
};

function responseItem(call) {
  if (!call) return { type: "message", role: "assistant", content: [{ type: "output_text", text: "done" }] };
  const [name, namespace] = call.name.split("/").reverse();
  return typeof call.input === "string"
    ? { type: "custom_tool_call", call_id: call.id, name, input: call.input }
    : { type: "function_call", call_id: call.id, name, namespace, arguments: JSON.stringify(call.input) };
}

const responses = {
  path: /\/v1\/responses/,
  prompt: (body) => JSON.stringify(body.input.filter(({ type }) => !/call/.test(type))),
  results: (body) => body.input.filter((item) => "output" in item).map((item) => [item.call_id, textOf(item.output)]),
  reply: (call) =>
    events([
      { type: "response.created", response: { id: "r" } },
      { type: "response.output_item.done", item: responseItem(call) },
      { type: "response.completed", response: { id: "r" } },
    ]),
};

const generateContent = {
  path: /:streamGenerateContent/,
  prompt: (body) => userText(body.contents),
  results: (body) =>
    body.contents
      .flatMap(({ parts }) => parts.flatMap((part) => part.functionResponse ?? []))
      .map(({ id, response }) => [id, Object.values(response).join("\n")]),
  reply(call) {
    const part = call ? { functionCall: { id: call.id, name: call.name, args: call.input } } : { text: "done" };
    return data([{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }]);
  },
};

export const DIALECTS = [chatCompletions, messages, responses, generateContent];
