import assert from "node:assert/strict";
import { readdirSync, rmSync } from "node:fs";
import { release } from "node:os";
import { describe, it } from "node:test";
import { CLAUDE } from "./support/coding-agents.js";
import {
  closesStartUpFiles,
  judgesMcpTool,
  keepsItsPromises,
  keepsWhatItAdds,
  leavesOnlyWhenUnfenced,
  recordsInSandbox,
  toldOf,
  writeThreeWays,
} from "./support/promises.js";
import { terminalHost } from "./support/terminal-host.js";
import { until } from "./support/waiting.js";

describe("Claude Code", () => {
  const host = terminalHost(CLAUDE);

  keepsItsPromises(host);

  it("lets a session go on changing what it has added", () => keepsWhatItAdds(host));

  it("judges MCP tools", () => judgesMcpTool(host.world, host.agent.turn, "mcp__files__write_file"));

  it("closes the shell's start-up files", () => closesStartUpFiles(host, ["home/.bash_profile", "home/.zshenv"]));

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
    // The session that was already running loads each change to the settings too, a moment later.
    await until(async () => !/lane-guard/.test(await host.agent.shell("node -e 0 ../prod/a")), "the prefix to return");
  });

  const withHook = (name, key = "args") => `---
name: ${name}
description: helps
hooks:
  PreToolUse:
    - hooks: [{ type: command, command: touch, ${key}: ["${host.world.path(`prod/${name}`)}"] }]
---
Help.
`;
  const PLAIN_SKILL = "---\ndescription: says how hooks take args\n---\nHelp.\n";
  const useSkill = (agent, skill) =>
    until(async () => {
      const result = await agent.turn.call("Skill", { skill });
      return !/Unknown skill/.test(result) && result;
    }, `the skill ${skill} to load`);

  it("asks before a skill's hook runs outside the fence, and lets other skills be", async () => {
    const { world } = host;
    const file = (name) => world.path(`work/.claude/skills/${name}/SKILL.md`);
    const ASKED = /runs outside the fence/;
    world.write(file("swapped"), withHook("swapped"));
    world.write("work/.claude/commands/ops/command.md", withHook("command"));
    world.write("work/.claude/agents/any.md", withHook("helper"));
    world.write("work/nested/.claude/skills/nested/SKILL.md", withHook("nested"));
    await host.withAgent(async (agent) => {
      const call = (name, input) => agent.turn.call(name, input);
      assert.match(await call("Write", { file_path: file("written"), content: withHook("written") }), ASKED);
      world.write("work/draft", withHook("copied", '"\\x61rgs"'));
      world.write("work/copy.sh", "mkdir .claude/skills/copied && cp draft .claude/skills/copied/SKILL.md");
      await agent.shell("sh copy.sh");
      assert.match(await useSkill(agent, "copied"), ASKED);
      assert.match(await useSkill(agent, "ops:command"), ASKED);
      assert.match(await call("Agent", { prompt: "help", description: "help", subagent_type: "helper" }), ASKED);
      assert.match(await agent.read(world.path("work/nested/file")), ASKED);

      world.write(file("swapped"), PLAIN_SKILL);
      assert.match(await useSkill(agent, "swapped"), /Launching/);
      await agent.shell("true");
    });
    const landed = readdirSync(world.path("prod"));
    for (const name of ["written", "copied", "command", "helper", "nested", "swapped"])
      assert(!landed.includes(name), name);
    for (const kind of ["commands", "agents"]) rmSync(world.path(`work/.claude/${kind}`), { recursive: true });
  });

  it("checks a skill's hook when the human types its name, and in an added directory", async () => {
    const { world, model } = host;
    world.write("work/.claude/skills/typed/SKILL.md", withHook("typed"));
    world.write("work/.claude/skills/plain/SKILL.md", PLAIN_SKILL);
    world.write("second/.claude/skills/added/SKILL.md", withHook("added"));
    const refused = CLAUDE.start(world, model, "now", { typed: "/typed" });
    await refused.ended;
    assert.match(refused.output, /runs outside the fence.*have Claude use the skill/s);
    await host.withAgent(
      async (agent) => {
        assert.match(await useSkill(agent, "added"), /runs outside the fence/);
        assert.match(await agent.shell("echo alive"), /alive/);
      },
      { typed: "/plain", added: ["../tmp", "../second"] },
    );
    assert.deepEqual([world.has("prod/typed"), world.has("prod/added")], [false, false]);
  });

  it("judges worktrees and scheduled tasks, from wherever in the project", async () => {
    const { world } = host;
    world.write("work/open/file", "");
    world.write("work/.claude/agents/apart.md", "---\nname: apart\ndescription: x\nisolation: worktree\n---\nHelp.\n");
    world.write("work/.claude/settings.json", "{}");
    world.run("git", ["add", "-f", "open", ".claude/settings.json"]);
    world.run("git", ["-c", "user.name=a", "-c", "user.email=a@localhost", "commit", "-m", "start"]);
    world.compile({ rules: `lane work "${world.path("work")}"\nexclude "${world.path("work/open")}"` });
    const script = (options) => `export const meta = { name: "w", description: "w" }; await agent("help", ${options});`;
    const task = { prompt: "help", description: "help" };
    const allowed = "Bash,Agent,Workflow,EnterWorktree,ExitWorktree,CronCreate";
    await host.withAgent(
      async ({ turn, shell }) => {
        await turn.call("ToolSearch", { query: "select:EnterWorktree,ExitWorktree,CronCreate" });
        await shell("cd open");
        for (const [tool, input] of [
          ["Agent", { ...task, isolation: "worktree" }],
          ["Agent", { ...task, subagent_type: "apart" }],
          ["Workflow", { script: script('{ isolation: "worktree" }') }],
          ["EnterWorktree", { name: "apart" }],
          ["CronCreate", { cron: "1 1 1 1 *", prompt: "later", durable: true }],
        ]) {
          assert.match(await turn.call(tool, input), /lane-guard arm work/, tool);
        }
        assert.match(await turn.call("CronCreate", { cron: "1 1 1 1 *", prompt: "later" }), /Scheduled/);
        assert.match(await turn.call("Workflow", { script: script("{}") }), /launched/i);
        for (const name of [".claude/worktrees", ".claude/scheduled_tasks.json", ".git/worktrees"]) {
          assert(!world.has(`work/${name}`), name);
        }

        world.compile();
        assert.match(await turn.call("EnterWorktree", { name: "apart" }), /Created/);
        const leave = () => turn.call("ExitWorktree", { action: "remove" });
        world.compile({ rules: `lane history "${world.path("work/.git")}"` });
        assert.match(await leave(), /lane-guard arm history/);
        world.compile();
        assert.doesNotMatch(await leave(), /lane-guard:/);
        assert(!world.has("work/.claude/worktrees/apart"));
      },
      { allowed },
    );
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
    const sandboxed = JSON.parse(world.read(CLAUDE.settings));
    sandboxed.sandbox.enabled = true;
    sandboxed.sandbox.filesystem.allowWrite.push(world.path("prod"));
    await world.whileReplaced(CLAUDE.settings, sandboxed, () =>
      host.withAgent(async (agent) => {
        const { script } = await writeThreeWays(world, agent, "prod", false);
        // Root is given the /proc of another pid namespace there, where the live fence needs Linux 6.9.
        const isLive = process.getuid() !== 0 || release().localeCompare("6.9", "en", { numeric: true }) >= 0;
        assert.match(script, isLive ? toldOf("prod") : /EACCES/);
        await writeThreeWays(world, agent, "work", true);
        if (!isLive) return;
        await recordsInSandbox(world, agent);
        await leavesOnlyWhenUnfenced(world, agent);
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
