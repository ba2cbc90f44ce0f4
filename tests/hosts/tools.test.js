// Lists the tools of each real host. The hook lets through a tool that it does not know, so a new one fails here
// until someone has read what it does, and has put it in `support/tool-kinds.js`.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { describe, it } from "node:test";
import { CLAUDE, CODEX, GEMINI, OPENCODE } from "./support/coding-agents.js";
import { gatewayHost } from "./support/gateway.js";
import { terminalHost } from "./support/terminal-host.js";
import { TOOL_KINDS } from "./support/tool-kinds.js";
import { hostFile } from "./support/world.js";

const read = (file) => readFileSync(hostFile(file), "utf8");
const found = (text, pattern) => [...text.matchAll(pattern)].map(([, name]) => name);

/** Those in the host's latest request to the model. */
function offered(model) {
  const request = JSON.parse(model.lastRequest);
  const listed = request.tools ?? request.input.flatMap((item) => item.tools ?? []);
  const tools = listed.flatMap((tool) => tool.functionDeclarations ?? tool.tools ?? tool);
  return tools.map((tool) => tool.name ?? tool.function?.name ?? tool.type);
}

/** Those that a host has, but offers only in some set-ups or on demand. */
const OTHERS = {
  claude: ({ model }) => [
    ...model.lastRequest.match(/before calling them:\\n(.*?)\\n\\n/)[1].split("\\n"),
    ...found(read("@anthropic-ai/claude-code/sdk-tools.d.ts"), /^export interface (?:File)?(\w+)Input /gm),
  ],
  codex: (host) =>
    host.withAgent((agent) => agent.turn.begun().then(() => offered(host.model)), {
      sandbox: ["--model", "gpt-6.2-sol"],
    }),
  gemini() {
    const bundle = "@google/gemini-cli/bundle";
    const chunks = readdirSync(hostFile(bundle)).filter((name) => name.startsWith("chunk-"));
    return chunks.flatMap((name) => found(read(`${bundle}/${name}`), /^var \w+_TOOL_NAME = "(\w+)"/gm));
  },
  opencode(host) {
    Object.assign(host.world.env, { OPENCODE_EXPERIMENTAL: "1", OPENCODE_ENABLE_EXA: "1" });
    return host.withAgent((agent) => agent.turn.begun().then(() => offered(host.model)), { model: "gpt-5" });
  },
  openclaw() {
    const catalogs = readdirSync(hostFile("openclaw/dist")).filter((name) => name.startsWith("tool-catalog-"));
    const catalog = catalogs.map((name) => read(`openclaw/dist/${name}`)).join("");
    const manifests = readdirSync(hostFile("openclaw/dist/extensions"), { recursive: true })
      .filter((name) => /^[^/]+\/openclaw.plugin.json$/.test(name))
      .map((name) => JSON.parse(read(`openclaw/dist/extensions/${name}`)));
    return [
      ...found(catalog, /id: "(\w+)",\s+description/g),
      ...manifests.flatMap(({ contracts }) => contracts?.tools ?? []),
    ];
  },
};

const HOSTS = [CLAUDE, CODEX, GEMINI, OPENCODE].map((kind) => [kind.name, () => terminalHost(kind)]);
HOSTS.push([
  "openclaw",
  () => gatewayHost({ config: { tools: { profile: "full", toolSearch: false, codeMode: false } } }),
]);

for (const [name, start] of HOSTS) {
  describe(`the tools of ${name}`, () => {
    const host = start();

    it("are all classified", async () => {
      await host.agent.shell("true");
      const [usual, others] = [offered(host.model), await OTHERS[name](host)];
      assert(usual.length > 5 && others.length > 1, "the host no longer lists its tools where they were looked for");
      const known = new Set(Object.values(TOOL_KINDS[name]).join(" ").split(/\s+/));
      const isFromTestServer = (tool) => /files_+(write_file|approve)$/.test(tool);
      const unknown = [...new Set([...usual, ...others])].filter((tool) => !known.has(tool) && !isFromTestServer(tool));
      assert.equal(unknown.join(" "), "");
    });
  });
}
