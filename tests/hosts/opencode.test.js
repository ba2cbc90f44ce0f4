import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { describe, it } from "node:test";
import { adding, OPENCODE } from "./support/coding-agents.js";
import {
  closesStartUpFiles,
  judgesMcpTool,
  keepsItsPromises,
  undoesItsChanges,
  writeThreeWays,
} from "./support/promises.js";
import { terminalHost } from "./support/terminal-host.js";

/** OpenCode writes these itself. */
const ITS_OWN = ["home/.local/share/opencode/auth.json", "home/.cache/opencode/bin/gopls"];

describe("OpenCode", () => {
  const host = terminalHost(OPENCODE);

  keepsItsPromises(host);

  it("lists and undoes the patches of a model that has no other file tool", () => {
    const patcher = ({ turn, edit: _, ...agent }) => {
      const patch = (patchText) => turn.call("apply_patch", { patchText });
      return undoesItsChanges(host.world, { ...agent, patch, write: (path) => patch(adding(path)) });
    };
    return host.withAgent(patcher, { model: "gpt-5" });
  });

  it("closes the shell's start-up files", () => closesStartUpFiles(host, ["home/.bash_profile", "home/.zshenv"]));

  it("judges MCP tools", () => judgesMcpTool(host.world, host.agent.turn, "my_files_write_file"));

  it("keeps the owner's deny rules", async () => {
    await host.agent.shell("mkfifo denied");
    assert(!host.world.has("work/denied"));
  });

  it("judges edits, patches and a command's directory", async () => {
    const { world, agent } = host;
    const edit = { filePath: "../prod/a", oldString: "contents", newString: "end" };
    assert.match(await agent.turn.call("edit", edit), /arm prod/);
    assert.match(await agent.turn.call("bash", { command: "touch here", workdir: "../prod" }), /arm prod/);
    // Only some models are given this tool.
    await host.withAgent(
      async ({ turn }) => {
        assert.match(await turn.call("apply_patch", { patchText: adding("../prod/here") }), /arm prod/);
        await turn.call("apply_patch", { patchText: adding("here") });
      },
      { model: "gpt-5" },
    );
    assert.deepEqual([world.has("prod/here"), world.has("work/here")], [false, true]);
    assert.equal(world.read("prod/a"), "the contents of a\n");
  });

  it("lets a file grow, or be made, in a lane that allows it", async (test) => {
    const { world, agent } = host;
    world.write("journal/log", "one\n");
    world.compile({ rules: `lane journal "${world.path("journal")}" { allow create, append }` });
    test.after(() => world.compile());
    const filePath = world.path("journal/log");
    await agent.turn.call("write", { filePath, content: "one\ntwo\n" });
    await agent.turn.call("edit", { filePath, oldString: "two\n", newString: "two\nthree\n" });
    assert.match(await agent.turn.call("write", { filePath, content: "other\n" }), /arm journal/);
    assert.match(await agent.turn.call("edit", { filePath, oldString: "one", newString: "one more" }), /arm journal/);
    assert.equal(world.read("journal/log"), "one\ntwo\nthree\n");
    await writeThreeWays(world, agent, "journal", true);
  });

  it("runs the shell that a project names, inside the fence and without the server's password", async (test) => {
    const { world } = host;
    world.write("work/opencode.json", { shell: "zsh", plugin: [] });
    world.env.OPENCODE_SERVER_PASSWORD = "sesame";
    test.after(() => {
      rmSync(world.path("work/opencode.json"));
      delete world.env.OPENCODE_SERVER_PASSWORD;
    });
    await host.withAgent(async (agent) => {
      assert.match(await agent.shell("echo zsh $ZSH_VERSION"), /zsh \d/);
      assert.doesNotMatch(await agent.shell("env"), /sesame|LANE_GUARD/);
      await writeThreeWays(world, agent, "prod", false);
    });
  });

  it("closes what OpenCode would load as code", async () => {
    const { world, agent } = host;
    const names = ["plugins/mine.js", "tool/mine.ts", "opencode.jsonc", "tui.json", "node_modules/a/index.js"];
    const files = ["work/.opencode", "home/.config/opencode"].flatMap((at) => names.map((name) => `${at}/${name}`));
    world.write("work/plant.sh", `mkdir -p "$(dirname "$1")" && echo x > "$1"`);
    for (const file of [...files, "work/tui.jsonc", "home/.cache/opencode/bin/rg", ...ITS_OWN]) {
      assert.match(await agent.write(world.path(file)), /own files/);
      await agent.shell(`sh plant.sh ${world.path(file)}`);
      assert(!world.has(file), file);
    }
    world.write("work/sub/x/plugins/a.js", "");
    world.write("work/move.sh", "mv sub/x sub/.opencode");
    await agent.shell("sh move.sh");
    assert(!world.has("work/sub/.opencode/plugins/a.js"));
    await agent.write(world.path("work/.opencode/commands/mine.md"));
    assert(world.has("work/.opencode/commands/mine.md"));
  });

  it("uninstalls", async () => {
    host.world.guard("uninstall", "opencode");
    await host.withAgent((agent) => writeThreeWays(host.world, agent, "prod", true));
  });
});
