// `lane-guard run -- HOST`: the whole host inside the fence, with our hook installed and with none.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { CLAUDE, CODEX, GEMINI } from "./support/coding-agents.js";
import { fresh, sessionOf, toldOf, writeThreeWays } from "./support/promises.js";
import { installForUser, terminalHost } from "./support/terminal-host.js";

const MCP_TOOLS = new Map([
  [CLAUDE, "mcp__files__write_file"],
  [CODEX, "mcp__files/write_file"],
  [GEMINI, "mcp_files_write_file"],
]);

for (const [kind, mcpTool] of MCP_TOOLS) {
  for (const hasHook of [false, true]) {
    describe(`${kind.name} inside lane-guard run, ${hasHook ? "with" : "without"} the hook`, () => {
      const host = terminalHost(kind, (world) => {
        world.launcher = [world.path("download/lane-guard"), "run", "--table", world.table, "--"];
        return hasHook ? installForUser(world, kind.name) : world.compile();
      });

      it("stops a file tool, a command, a script and an MCP server, and nothing else", async () => {
        const { world, agent } = host;
        await writeThreeWays(world, agent, "prod", false);
        await writeThreeWays(world, agent, "work", true);
        await writeThreeWays(world, agent, "notes", true);
        assert.match(await agent.read(world.path("prod/a")), /the contents of a/);
        const files = [fresh("prod"), fresh("work")];
        for (const file of files) await agent.turn.call(mcpTool, { path: world.path(file), content: "x" });
        assert.deepEqual(
          files.map((file) => world.has(file)),
          [false, true],
        );
        assert.match(world.guard("log"), /prod.new/);
      });

      it("follows a grant to the session that the owner is shown", async () => {
        const { world, agent } = host;
        const logged = () => JSON.parse(world.guard("log", "--format", "json").trim().split("\n").at(-1)).session;
        await agent.shell(world.script(fresh("prod")));
        const session = hasHook ? await sessionOf(world, agent) : logged();
        world.guard("arm", "prod", "30m", "--session", session);
        await writeThreeWays(world, agent, "prod", true);
        await writeThreeWays(world, agent, "billing", false);
        world.guard("disarm", "prod", "--session", session);
        await writeThreeWays(world, agent, "prod", false);
      });

      if (!hasHook) return;

      it("tells the agent which lane stopped a script", async () => {
        assert.match(await host.agent.shell(host.world.script(fresh("prod"))), toldOf("prod"));
      });

      it("runs an unfenced program, though inside the fence", async () => {
        host.world.compile({ rules: "unfenced readlink" });
        assert.match(await host.agent.shell("readlink /proc/self/exe"), /bin.readlink/);
      });
    });
  }
}
