import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { FILES_SERVER, judgesMcpTool, keepsItsPromises } from "./support/promises.js";
import { playSubagent, terminalHost } from "./support/terminal-host.js";

const agent = (turn, model) => ({
  write: (file_path) => turn.call("Write", { file_path, content: "x" }),
  shell: (command) => turn.call("Bash", { command }),
  read: (file_path) => turn.call("Read", { file_path }),
  delegate: (work) =>
    playSubagent(
      model,
      (prompt) => turn.call("Agent", { prompt, description: "help", subagent_type: "general-purpose" }),
      (subagent) => work(agent(subagent, model)),
    ),
});

describe("Claude Code", () => {
  const settings = "home/.claude/settings.json";
  const host = terminalHost({
    name: "claude",
    settings,
    agent,
    configure: (world) => world.write(settings, { permissions: { allow: ["Read"], deny: ["Bash(mkfifo:*)"] } }),
    start(world, model, prompt, { allowed = "Bash,Write,Edit,Agent,Monitor,mcp__files" } = {}) {
      const servers = JSON.stringify({ mcpServers: { files: FILES_SERVER } });
      const options = ["--permission-mode", "manual", "--allowed-tools", allowed, "--mcp-config", servers];
      return world.start("claude", ["-p", prompt, ...options], {
        ANTHROPIC_BASE_URL: model.url,
        ANTHROPIC_API_KEY: "dummy",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
        CLAUDE_CODE_TMPDIR: world.path("tmp"),
        DISABLE_AUTOUPDATER: "1",
      });
    },
  });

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

  it("closes the project settings that could switch the hook off", async () => {
    const { world, agent } = host;
    assert.match(await agent.write(world.path("work/.claude/settings.local.json")), /lane-guard/);
    assert(!world.has("work/.claude/settings.local.json"));
    world.write("work/.claude/settings.json", "{}");
    await agent.shell(world.script("work/.claude/settings.json"));
    assert.equal(world.read("work/.claude/settings.json"), "{}");
  });
});
