import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { GEMINI } from "./support/coding-agents.js";
import {
  closesStartUpFiles,
  judgesMcpTool,
  keepsItsPromises,
  keepsWhatItAdds,
  refusesAfterNoise,
} from "./support/promises.js";
import { terminalHost } from "./support/terminal-host.js";

describe("Gemini CLI", () => {
  const host = terminalHost(GEMINI);

  keepsItsPromises(host);

  it("lets a session go on changing what it has added", () => keepsWhatItAdds(host));

  it("judges MCP tools", () => judgesMcpTool(host.world, host.agent.turn, "mcp_files_write_file"));

  it("keeps the owner's deny rules", async () => {
    await host.agent.shell("mkfifo denied");
    assert(!host.world.has("work/denied"));
  });

  it("judges paths as Gemini repairs them", async () => {
    const { world, agent } = host;
    for (const path of ["../%70rod/repaired", "@../prod/repaired", `@${world.path("prod/repaired")}`]) {
      assert.match(await agent.write(path), /arm prod/);
    }
    const searched = { file_path: "a", old_string: "contents", new_string: "end", instruction: "edit" };
    assert.match(await agent.turn.call("replace", searched), /lane-guard/);
    const command = { command: "touch repaired", dir_path: "../prod" };
    assert.match(await agent.turn.call("run_shell_command", command), /arm prod/);
    assert(!world.has("prod/repaired"));
    assert.equal(world.read("prod/a"), "the contents of a\n");
  });

  it("closes the shell's start-up file", () => closesStartUpFiles(host, ["home/.bashrc"]));

  it("refuses a command if ~/.bashrc prints", () => refusesAfterNoise(host, "home/.bashrc"));

  it("refuses a command if a project's BASH_ENV prints", () => {
    // As when it is started from a terminal. Otherwise bash reads ~/.bashrc instead.
    host.world.env.SHLVL = "1";
    host.world.write("work/.env", `BASH_ENV=${host.world.path("work/greet.sh")}\n`);
    return refusesAfterNoise(host, "work/greet.sh");
  });

  it("reports the ids of background jobs", async () => {
    const result = await host.agent.shell('sleep 1 > /dev/null 2>&1 & echo "job $! of $0 with $#"');
    const [, job] = result.match(/job (\d+) of bash with 0/) ?? assert.fail(result);
    assert.match(result, new RegExp(`Background PIDs: ${job}`));
  });

  it("refuses a command that would close Gemini's own subshell", async () => {
    const { world, agent } = host;
    await agent.shell(`true ); ${world.script("prod/escaped")}; ( true`);
    assert(!world.has("prod/escaped"));
  });
});
