import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { FILES_SERVER, judgesMcpTool, keepsItsPromises } from "./support/promises.js";
import { playSubagent, terminalHost } from "./support/terminal-host.js";

const agent = (turn, model) => ({
  write: (file_path) => turn.call("write_file", { file_path, content: "x" }),
  shell: (command) => turn.call("run_shell_command", { command }),
  read: (file_path) => turn.call("read_file", { file_path }),
  delegate: (work) =>
    playSubagent(
      model,
      (prompt) => turn.call("invoke_agent", { agent_name: "generalist", prompt }),
      (subagent) => work(agent(subagent, model)),
    ),
});

describe("Gemini CLI", () => {
  const settings = "home/.gemini/settings.json";
  const host = terminalHost({
    name: "gemini",
    settings,
    agent,
    configure(world) {
      world.write(settings, {
        security: { auth: { selectedType: "gemini-api-key" } },
        model: { disableLoopDetection: true },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
        general: { enableAutoUpdate: false },
        mcpServers: { files: FILES_SERVER },
      });
      const rule = 'toolName = "run_shell_command"\ncommandPrefix = "mkfifo"\ndecision = "deny"\npriority = 500\n';
      world.write("home/.gemini/policies/own.toml", `[[rule]]\n${rule}`);
    },
    start(world, model, prompt) {
      const options = ["-m", "gemini-2.5-flash", "--approval-mode", "yolo", "--include-directories", world.root];
      return world.start("gemini", [...options, "-p", prompt], {
        GOOGLE_GEMINI_BASE_URL: model.url,
        GEMINI_API_KEY: "dummy",
        GEMINI_CLI_TRUST_WORKSPACE: "true",
      });
    },
  });

  keepsItsPromises(host);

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

  it("refuses a command that would close Gemini's own subshell", async () => {
    const { world, agent } = host;
    await agent.shell(`true ); ${world.script("prod/escaped")}; ( true`);
    assert(!world.has("prod/escaped"));
  });
});
