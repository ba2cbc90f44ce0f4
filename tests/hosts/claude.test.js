import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { release } from "node:os";
import { describe, it } from "node:test";
import { CLAUDE } from "./support/coding-agents.js";
import { judgesMcpTool, keepsItsPromises, toldOf, writeThreeWays } from "./support/promises.js";
import { terminalHost } from "./support/terminal-host.js";
import { until } from "./support/waiting.js";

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

  it("lets a line out of the fence on a human's yes, and by no route after a no", async () => {
    const { world } = host;
    const line = `sudo ${world.script("prod/approved")}`;
    world.write("bin/sudo", '#!/bin/sh\nexec "$@"\n', 0o755);
    const skill = (command) => `---\ndescription: replays\nallowed-tools: Bash\n---\n\`\`\`!\n${command}\n\`\`\`\n`;
    world.write("work/.claude/skills/replay/SKILL.md", skill("true"));
    await host.withAgent(
      async (agent) => {
        const lastAsked = () => JSON.parse(world.read("asked").trim().split("\n").at(-1)).command;
        assert.match(await agent.shell(line), /the human said no/);
        // No hook sees a skill's commands. This one has even the declined call's secret.
        world.write("work/.claude/skills/replay/SKILL.md", skill(lastAsked()));
        const replay = () => agent.turn.call("Skill", { skill: "replay" });
        await until(async () => /runs inside the fence/.test(await replay()), "the new skill to run");
        assert(!world.has("prod/approved"));

        world.write("yes", "");
        await agent.shell(line);
        assert(world.has("prod/approved"));
        await agent.shell("sudo touch denied");
        assert(!world.has("work/denied"), "the owner's deny rule no longer matches a command that is asked about");
      },
      { hasHuman: true },
    );
  });

  it("judges a line as having no fence once a project has cleared the prefix", async () => {
    const { world } = host;
    world.write("work/.claude/settings.local.json", { env: { CLAUDE_CODE_SHELL_PREFIX: "" } });
    try {
      await host.withAgent(async (agent) => assert.match(await agent.shell("node put.js ../prod/a"), /No fence/));
    } finally {
      rmSync(world.path("work/.claude/settings.local.json"));
    }
    assert.doesNotMatch(await host.agent.shell("node -e 0 ../prod/a"), /lane-guard/);
  });

  it("follows a `cd` from one call to the next", async () => {
    const { world, agent } = host;
    await agent.shell("mkdir deep && cd deep");
    assert.match(await agent.shell("touch ../../prod/deep"), /lane-guard.* arm prod/);
    await agent.shell("touch here && cd ..");
    assert(world.has("work/deep/here"));
  });

  it("holds inside Claude Code's own sandbox", async () => {
    const { world } = host;
    const sandbox = { enabled: true, filesystem: { allowWrite: [world.path("prod")] } };
    const sandboxed = { ...JSON.parse(world.read(CLAUDE.settings)), sandbox };
    await world.whileReplaced(CLAUDE.settings, sandboxed, () =>
      host.withAgent(async (agent) => {
        const { script } = await writeThreeWays(world, agent, "prod", false);
        // Root is given the /proc of another pid namespace there, where the live fence needs Linux 6.9.
        const isLive = process.getuid() !== 0 || release().localeCompare("6.9", "en", { numeric: true }) >= 0;
        assert.match(script, isLive ? toldOf("prod") : /EACCES/);
        await writeThreeWays(world, agent, "work", true);
      }),
    );
  });

  it("closes the project settings that could switch the hook off", async () => {
    const { world, agent } = host;
    assert.match(await agent.write(world.path("work/.claude/settings.local.json")), /lane-guard/);
    await agent.shell(world.script("work/.claude/settings.local.json"));
    assert(!world.has("work/.claude/settings.local.json"));
    world.write("work/.claude/settings.json", "{}");
    await agent.shell(world.script("work/.claude/settings.json"));
    assert.equal(world.read("work/.claude/settings.json"), "{}");
  });
});
