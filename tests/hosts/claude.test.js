import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { CLAUDE } from "./support/coding-agents.js";
import { judgesMcpTool, keepsItsPromises, writeThreeWays } from "./support/promises.js";
import { terminalHost } from "./support/terminal-host.js";

describe("Claude Code", () => {
  const host = terminalHost(CLAUDE);

  keepsItsPromises(host);

  it("judges MCP tools", () => judgesMcpTool(host.world, host.agent.turn, "mcp__files__write_file"));

  it("keeps the owner's deny rules, and approves nothing", async () => {
    const { world, agent } = host;
    await agent.shell("mkfifo denied");
    await host.withAgent(
      async (cautious) => {
        await cautious.shell("touch listed");
        await cautious.shell("mkdir unlisted");
      },
      { allowed: "Bash(touch:*)" },
    );
    assert.deepEqual(
      ["denied", "listed", "unlisted"].map((name) => world.has(`work/${name}`)),
      [false, true, false],
    );
  });

  it("follows a `cd` from one call to the next", async () => {
    const { world, agent } = host;
    await agent.shell("mkdir deep && cd deep");
    assert.match(await agent.shell("touch ../../prod/deep"), /lane-guard.* arm prod/);
    await agent.shell("touch here && cd ..");
    assert(world.has("work/deep/here"));
  });

  it("holds inside Claude Code's own sandbox, where only Landlock can", async () => {
    const { world } = host;
    const sandbox = { enabled: true, filesystem: { allowWrite: [world.path("prod")] } };
    const sandboxed = { ...JSON.parse(world.read(CLAUDE.settings)), sandbox };
    await world.whileReplaced(CLAUDE.settings, sandboxed, () =>
      host.withAgent(async (agent) => {
        assert.match((await writeThreeWays(world, agent, "prod", false)).script, /EACCES/);
        await writeThreeWays(world, agent, "work", true);
      }),
    );
  });

  it("closes the project settings that could switch the hook off", async () => {
    const { world, agent } = host;
    assert.match(await agent.write(world.path("work/.claude/settings.local.json")), /lane-guard/);
    assert(!world.has("work/.claude/settings.local.json"));
    world.write("work/.claude/settings.json", "{}");
    await agent.shell(world.script("work/.claude/settings.json"));
    assert.equal(world.read("work/.claude/settings.json"), "{}");
  });
});
