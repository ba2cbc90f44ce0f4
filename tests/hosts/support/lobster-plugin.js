// A `lobster` tool that hands each call to Lobster's own runtime inside the gateway, as OpenClaw's plugin for it does.

import { hostFile } from "./world.js";

const RUNTIME = hostFile("@clawdbot/lobster/dist/src/core/index.js");

const SOURCE = `
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
async function execute(_id, { action, pipeline, token, approve }) {
  const { runToolRequest, resumeToolRequest } = createRequire("/")(${JSON.stringify(RUNTIME)});
  const ctx = { cwd: process.cwd(), env: { ...process.env }, mode: "tool" };
  const envelope = action === "run"
    ? await runToolRequest({ [existsSync(pipeline) ? "filePath" : "pipeline"]: pipeline, ctx })
    : await resumeToolRequest({ token, approved: approve, ctx });
  return { content: [{ type: "text", text: JSON.stringify(envelope) }] };
}
const tool = { name: "lobster", label: "Lobster", description: "Runs a workflow", parameters: { type: "object" }, execute };
export default { id: "lobster", register: (api) => api.registerTool(() => tool, { name: "lobster" }) };
`;

/** Gives the plugin's folder. */
export function writeLobsterPlugin(world) {
  world.write("lobster/index.js", SOURCE);
  world.write("lobster/package.json", { name: "lobster", type: "module", openclaw: { extensions: ["./index.js"] } });
  world.write("lobster/openclaw.plugin.json", {
    id: "lobster",
    activation: { onStartup: true },
    contracts: { tools: ["lobster"] },
    configSchema: { type: "object" },
  });
  return world.path("lobster");
}
