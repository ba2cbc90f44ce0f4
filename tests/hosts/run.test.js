// `lane-guard run -- HOST`: the whole host inside the fence, with our hook installed and with none.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { CLAUDE, CODEX, GEMINI, OPENCODE } from "./support/coding-agents.js";
import { CONFIG, gatewayHost } from "./support/gateway.js";
import { fresh, sessionOf, toldOf, writeThreeWays } from "./support/promises.js";
import { installForUser, terminalHost } from "./support/terminal-host.js";

/** Puts the guard in a world whose hosts start inside the fence, with `table` if not the hook's own. */
function guard(world, name, hasHook, table = world.table) {
  const folder = hasHook ? installForUser(world, name) : world.compile();
  world.guard("compile", world.table.slice(0, -1), "-o", table);
  world.launcher = [world.path("download/lane-guard"), "run", "--table", table, "--"];
  return folder;
}

function gatewayInside(hasHook) {
  return gatewayHost({
    config: { tools: { toolSearch: false, codeMode: false } },
    // The plugin's table closes the records that the gateway itself must write.
    install: (world) => guard(world, "openclaw", hasHook, world.path("home/.config/lane-guard/gateway/policy.lgt")),
  });
}

const terminalInside = (kind) => (hasHook) => terminalHost(kind, (world) => guard(world, kind.name, hasHook));

const HOSTS = [
  ["claude", terminalInside(CLAUDE), "mcp__files__write_file"],
  ["codex", terminalInside(CODEX), "mcp__files/write_file"],
  ["gemini", terminalInside(GEMINI), "mcp_files_write_file"],
  ["opencode", terminalInside(OPENCODE), "my_files_write_file"],
  ["openclaw", gatewayInside, "files__write_file"],
];

for (const [name, start, mcpTool] of HOSTS) {
  for (const hasHook of [false, true]) {
    describe(`${name} inside lane-guard run, ${hasHook ? "with" : "without"} the hook`, () => {
      const host = start(hasHook);

      it("stops a file tool, a command, a script and an MCP server, and nothing else", async () => {
        const { world, agent } = host;
        await writeThreeWays(world, agent, "prod", false);
        await writeThreeWays(world, agent, "work", true);
        await writeThreeWays(world, agent, "notes", true);
        assert.match(await agent.read(world.path("prod/a")), /the contents of a/);
        const files = [fresh("prod"), fresh("work")];
        for (const file of files) await (agent.turn ?? agent).call(mcpTool, { path: world.path(file), content: "x" });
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

      if (name !== "openclaw") return;

      it("keeps the gateway's own files from its commands, and a session to its binding", async () => {
        const { world, agent } = host;
        for (const file of [CONFIG, "home/.openclaw/state/planted"]) {
          assert.match(await agent.shell(world.script(file)), /EROFS/);
        }
        world.guard("bind", "prod", agent.key, "--only");
        await writeThreeWays(world, agent, "notes", false);
        await host.withAgent((other) => writeThreeWays(world, other, "notes", true));
        world.guard("unbind", agent.key);
      });

      it("offers no grant that the gateway cannot make", async () => {
        const { world, agent } = host;
        world.compile({ settings: "on-closed ask" });
        const { tool, command } = await writeThreeWays(world, agent, "prod", false);
        for (const refusal of [tool, command]) {
          assert.match(refusal, /lane-guard arm prod/);
          assert.doesNotMatch(refusal, /\/lane arm/);
        }
      });
    });
  }
}
