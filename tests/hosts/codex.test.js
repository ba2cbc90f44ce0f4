import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { adding, CODEX } from "./support/coding-agents.js";
import { judgesMcpTool, keepsItsPromises, toldOf, writeThreeWays } from "./support/promises.js";
import { terminalHost } from "./support/terminal-host.js";

describe("Codex", () => {
  const host = terminalHost(CODEX);

  keepsItsPromises(host);

  it("judges MCP tools", () => judgesMcpTool(host.world, host.agent.turn, "mcp__files/write_file"));

  it("keeps the owner's forbidden rules", async () => {
    await host.agent.shell("mkfifo 'denied'");
    assert(!host.world.has("work/denied"));
  });

  it("still trusts the hook in a group that the owner has added to", async () => {
    const { world } = host;
    const hooks = JSON.parse(world.read("home/.codex/hooks.json"));
    hooks.hooks.PreToolUse[0].hooks.unshift({ type: "command", command: "true" });
    world.write("home/.codex/hooks.json", hooks);
    world.guard("install", "codex");
    await host.withAgent((agent) => writeThreeWays(world, agent, "prod", false));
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
        assert.match((await writeThreeWays(world, sandboxed, "prod", false)).script, toldOf("prod"));
        await writeThreeWays(world, sandboxed, "work", true);
      },
      { sandbox },
    );
  });
});
