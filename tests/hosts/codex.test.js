import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { FILES_SERVER, judgesMcpTool, keepsItsPromises, writeThreeWays } from "./support/promises.js";
import { playSubagent, terminalHost } from "./support/terminal-host.js";

const adding = (path) => `*** Begin Patch\n*** Add File: ${path}\n+x\n*** End Patch\n`;

const agent = (turn, model) => ({
  write: (path) => turn.call("apply_patch", adding(path)),
  shell: (cmd) => turn.call("exec_command", { cmd, login: false, yield_time_ms: 30_000 }),
  read: (path) => agent(turn).shell(`cat ${path}`),
  delegate: (work) =>
    playSubagent(
      model,
      (message) => turn.call("collaboration/spawn_agent", { message, task_name: "helper", fork_turns: "none" }),
      (subagent) => work(agent(subagent, model)),
    ),
});

const config = (world, model) => `# The owner's own settings
model = "gpt-5.5"
model_provider = "mock"
check_for_update_on_startup = false
analytics = { enabled = false }
features = { plugins = false, apps = false, daemon_auto_start = false, multi_agent_v2 = true }
[model_providers.mock]
name = "mock"
base_url = "${model.url}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
[projects."${world.path("work")}"]
trust_level = "trusted"
[mcp_servers.files]
command = "${FILES_SERVER.command}"
args = ${JSON.stringify(FILES_SERVER.args)}
required = true
`;

describe("Codex", () => {
  const settings = "home/.codex/config.toml";
  const host = terminalHost({
    name: "codex",
    settings,
    agent,
    configure(world, model) {
      world.write(settings, config(world, model));
      world.write("home/.codex/rules/own.rules", 'prefix_rule(pattern = ["mkfifo"], decision = "forbidden")\n');
    },
    // Without --dangerously-bypass-hook-trust: `install` must leave the hook trusted.
    start: (world, _model, prompt, { sandbox = ["-s", "danger-full-access"] } = {}) =>
      world.start("codex", ["exec", ...sandbox, prompt], { MOCK_KEY: "dummy" }),
  });

  keepsItsPromises(host);

  it("judges MCP tools", () => judgesMcpTool(host.world, host.agent.turn, "mcp__files/write_file"));

  it("keeps the owner's forbidden rules", async () => {
    await host.agent.shell("mkfifo 'denied'");
    assert(!host.world.has("work/denied"));
  });

  it("judges a patch that is sent as a command", async () => {
    const { world, agent } = host;
    await agent.shell(`apply_patch <<'EOF'\n${adding("patched")}EOF\n`);
    await agent.shell(`cd ../notes && apply_patch <<'EOF'\n${adding("patched")}EOF`);
    assert.match(await agent.shell(`cd ../prod && apply_patch <<'EOF'\n${adding("patched")}EOF`), /arm prod/);
    assert.deepEqual(
      ["work", "notes", "prod"].map((name) => world.has(`${name}/patched`)),
      [true, true, false],
    );
  });

  it("fences what is typed into a terminal, which no hook sees", async () => {
    const { world, agent } = host;
    const started = await agent.turn.call("exec_command", { cmd: "bash --norc", tty: true, yield_time_ms: 500 });
    const session_id = Number(started.match(/session ID (\d+)/)[1]);
    const chars = "touch ../prod/typed typed; exit\n";
    await agent.turn.call("write_stdin", { session_id, chars, yield_time_ms: 30_000 });
    assert.deepEqual([world.has("prod/typed"), world.has("work/typed")], [false, true]);
  });

  it("holds inside Codex's own sandbox", async () => {
    const { world } = host;
    const sandbox = ["-s", "workspace-write", "--add-dir", world.path("prod")];
    await host.withAgent(
      async (sandboxed) => {
        await writeThreeWays(world, sandboxed, "prod", false);
        await writeThreeWays(world, sandboxed, "work", true);
      },
      { sandbox },
    );
  });
});
