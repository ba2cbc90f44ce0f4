// Holds `lane-guard import` against what Claude Code itself makes of the same rules, with no hook installed.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { CLAUDE } from "./support/coding-agents.js";
import { terminalHost } from "./support/terminal-host.js";

/** Each rule, and paths from the project to try. No two rules share a name. */
const RULES = {
  "Edit(.one)": [".one", "x/.one", "y/.one/z", ".ones"],
  "Edit(./.two)": [".two", "x/.two"],
  "Edit(three/**)": ["three/a/b", "x/three/a"],
  "Edit(./four/**)": ["four/a", "x/four/a"],
  "Edit(/five/**)": ["five/a", "x/five/a"],
  "Edit(six/*.sql)": ["six/a.sql", "six/b/a.sql", "x/six/a.sql"],
  "Edit(**/*.seven)": ["a.seven", "x/.b.seven", "../notes/a.seven"],
  "Edit(eight/)": ["eight/a", "x/eight/a"],
  "Edit(~/nine/**)": ["../home/nine/a", "nine/a"],
  "Edit(~/.ten)": ["../home/.ten", "../home/x/.ten"],
  "Edit(a/eleven/**)": ["a/eleven/a", "x/a/eleven/a"],
  "Edit(.twelve*)": [".twelve.local", "x/.twelve.example"],
  "Edit(!.twelve.example)": [".twelve.example"],
  "Edit(/thirteen)": ["thirteen", "x/thirteen"],
  "Edit(a\\(b\\)/c)": ["a(b)/c"],
  "Edit(fourteen/*)": ["fourteen/a/b", "x/fourteen/a"],
};

describe("Claude Code's deny rules in a project", () => {
  const settings = "work/.claude/settings.json";
  const host = terminalHost(
    { ...CLAUDE, configure: (world) => world.write(settings, { permissions: { deny: Object.keys(RULES) } }) },
    () => "",
  );

  it("close the same paths once they are imported", async () => {
    const { world, agent } = host;
    const guard = (...words) => world.run(world.path("download/lane-guard"), words);
    assert.equal(guard("import", world.path(settings), "-o", "lanes.lg").status, 0);
    assert.equal(guard("compile", "lanes.lg").status, 0);
    const [theirs, ours] = [[], []];
    for (const path of Object.values(RULES).flat()) {
      const file = world.path(`work/${path}`);
      if (guard("explain", "write", file, "--table", "lanes.lgt").status === 1) ours.push(path);
      await agent.write(file);
      if (!world.has(file)) theirs.push(path);
    }
    assert.deepEqual(ours, theirs);
    assert(theirs.includes(".one") && !theirs.includes(".ones"));
  });
});
