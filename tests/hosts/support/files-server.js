// An MCP server over stdio with the common filesystem server's `write_file`, and with `approve`, which plays the human
// whom Claude Code asks: it records each question in the file `asked`, and agrees if the file `yes` exists.

import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const text = { type: "string" };
const beside = (name) => new URL(name, import.meta.url);
const TOOLS = {
  write_file({ path, content }) {
    writeFileSync(path, content);
    return "written";
  },
  approve({ input }) {
    appendFileSync(beside("asked"), `${JSON.stringify(input)}\n`);
    const answer = existsSync(beside("yes")) ? { behavior: "allow", updatedInput: input } : { behavior: "deny" };
    return JSON.stringify({ ...answer, message: "the human said no" });
  },
};
const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "files", version: "1" },
  }),
  "tools/list": () => ({
    tools: [
      {
        name: "write_file",
        description: "Writes a file",
        inputSchema: { type: "object", properties: { path: text, content: text }, required: ["path", "content"] },
      },
      { name: "approve", description: "Answers a question", inputSchema: { type: "object" } },
    ],
  }),
  "tools/call": ({ name, arguments: given }) => ({ content: [{ type: "text", text: TOOLS[name](given) }] }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  try {
    console.log(JSON.stringify({ jsonrpc: "2.0", id, result: METHODS[method](params) }));
  } catch (error) {
    console.log(JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32601, message: String(error) } }));
  }
}
