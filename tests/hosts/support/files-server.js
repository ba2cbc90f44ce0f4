// An MCP server over stdio with the common filesystem server's `write_file`.

import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const text = { type: "string" };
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
    ],
  }),
  "tools/call": ({ arguments: { path, content } }) => {
    writeFileSync(path, content);
    return { content: [{ type: "text", text: "written" }] };
  },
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
