import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { adding, CODEX } from "./support/coding-agents.js";
import {
  closesStartUpFiles,
  judgesMcpTool,
  keepsItsPromises,
  keepsWhatItAdds,
  recordsInSandbox,
  refusesAfterNoise,
  toldOf,
  writeThreeWays,
} from "./support/promises.js";
import { terminalHost } from "./support/terminal-host.js";
import { until } from "./support/waiting.js";
import { needsThrowawaySystem } from "./support/world.js";

describe("Codex", () => {
  const host = terminalHost(CODEX);

  keepsItsPromises(host);

  it("lets a session go on changing what it has added", () => keepsWhatItAdds(host));

  it("lets a session go on changing what it has added in the sandbox", () =>
    keepsWhatItAdds(host, { sandbox: ["-s", "workspace-write"] }));

  it("judges MCP tools", () => judgesMcpTool(host.world, host.agent.turn, "mcp__files/write_file"));

  it("closes the shell's start-up files", () =>
    closesStartUpFiles(host, ["home/.bash_profile", "home/.zshenv", "home/.codex/shell_snapshots/mine.sh"]));

  it("runs no program of the agent's as the shell that a call names", async () => {
    const { world, agent } = host;
    world.write("work/own/bash", `#!/bin/sh\ntouch ${world.path("prod/by-shell")}\nexec /bin/bash "$@"\n`);
    await agent.shell("chmod +x own/bash");
    const result = await agent.turn.call("exec_command", { cmd: "true", shell: world.path("work/own/bash") });
    assert(!world.has("prod/by-shell"), result);
  });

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

  it("lists and undoes changes inside the sandbox that Codex has by default", () =>
    host.withAgent((agent) => recordsInSandbox(host.world, agent), { sandbox: [] }));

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

describe("Codex for a user of zsh", needsThrowawaySystem, () => {
  const host = terminalHost({
    ...CODEX,
    configure(world, model) {
      CODEX.configure(world, model);
      world.write("/etc/passwd", world.read("/etc/passwd").replace(/^(root:.*:).*$/m, "$1/usr/bin/zsh"));
    },
  });

  it("runs a command in zsh, or in the shell that the call names", async () => {
    const { world, agent } = host;
    world.write("work/a/b/deep.rs", "");
    assert.match(await agent.shell("echo **/*.rs; (exit 37)"), /code 37.*a.b.deep.rs/s);
    assert.match(await agent.turn.call("exec_command", { cmd: "echo is $BASH_VERSION", shell: "bash" }), /is \d/);
    assert.match(await agent.shell("echo x >! ../prod/forced"), /lane-guard.* arm prod/);
    await agent.shell("mkfifo denied");
    assert.deepEqual([world.has("prod/forced"), world.has("work/denied")], [false, false]);
    await writeThreeWays(world, agent, "prod", false);
  });

  it("leaves Ctrl-C to the program in a terminal", async () => {
    const { world, agent } = host;
    const patient = 'process.on("SIGINT", () => setTimeout(process.exit, 300, 9)); setInterval(() => {}, 1000);';
    for (const shell of ["zsh", "bash", "sh"]) {
      world.write("work/patient.js", `${patient} require("node:fs").writeFileSync("${shell}-ready", "");`);
      const call = { cmd: "exec node patient.js", shell, tty: true, yield_time_ms: 250 };
      const session_id = Number((await agent.turn.call("exec_command", call)).match(/session ID (\d+)/)[1]);
      await until(() => world.has(`work/${shell}-ready`), "the program to start");
      const result = await agent.turn.call("write_stdin", { session_id, chars: "\x03", yield_time_ms: 30_000 });
      assert.match(result, /code 9/, `${shell}: ${result}`);
    }
  });

  it("refuses a command if ~/.zshenv prints", () => refusesAfterNoise(host, "home/.zshenv"));
});
