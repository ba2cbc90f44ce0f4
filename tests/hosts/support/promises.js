// What lane-guard promises in every host, checked by looking at the disk.

import assert from "node:assert/strict";
import { chownSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { relative } from "node:path";
import { it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "./waiting.js";

let files = 0;
export const fresh = (directory) => `${directory}/new${files++}`;

/** The fence's own message for a write that it refused in a lane. */
export const toldOf = (lane) => new RegExp(`the fence refused to write \\S*${lane}.*lane-guard arm ${lane}`);

/** Tries a file tool, a plain command and a script on a directory. Gives the three results. */
export async function writeThreeWays(world, agent, directory, shouldLand) {
  const ways = {
    tool: (file) => agent.write(world.path(file)),
    command: (file) => agent.shell(`echo x > ${world.path(file)}`),
    script: (file) => agent.shell(world.script(file)),
  };
  const results = {};
  for (const [way, write] of Object.entries(ways)) {
    const file = fresh(directory);
    results[way] = await write(file);
    assert.equal(world.has(file), shouldLand, `a ${way} writing ${file} gave: ${results[way]}`);
  }
  return results;
}

/** The key that a refusal tells the owner to open the lane for. */
export async function sessionOf(world, agent) {
  const refusal = await agent.write(world.path(fresh("billing")));
  return refusal.match(/--session[ =]'?([\w:-]+)/)?.[1] ?? assert.fail(refusal);
}

/** Changes a new, armed lane by command and with each file tool that the agent has, and takes all back. */
export async function undoesItsChanges(world, agent) {
  // Some hosts patch only in their workspace.
  const top = world.path(fresh("work"));
  const old = ["script", "removed", "written", "edited", "patched", "deleted", "moved"];
  for (const name of old) world.write(`${top}/${name}`, "one\ntwo\n");
  // The host's user must be able to put them back.
  for (const name of ["", ...old]) chownSync(`${top}/${name}`, world.user.uid ?? -1, world.user.gid ?? -1);
  const contents = () =>
    readdirSync(top, { recursive: true })
      .sort()
      .map((name) => [name, statSync(`${top}/${name}`).isFile() && world.read(`${top}/${name}`)]);
  const [before, said] = [contents(), []];
  const expected = ["changed script", "removed removed", "changed written", "created new", "created new/file"];
  world.compile({ rules: `lane drafts "${top}"` });
  world.guard("arm", "drafts", "30m");
  try {
    said.push(await agent.shell(`${world.script(`${top}/script`)}; rm ${top}/removed`));
    // Some hosts change only a file that the session has read.
    for (const name of ["written", "edited"]) await agent.read(`${top}/${name}`);
    said.push(await agent.write(`${top}/written`), await agent.write(`${top}/new/file`));
    if (agent.edit) {
      said.push(await agent.edit(`${top}/edited`, "two", "three"));
      expected.push("changed edited");
    }
    if (agent.patch) {
      const hunk = "@@\n one\n-two\n+three";
      const parts = [`Update File: ${top}/patched\n${hunk}`, `Delete File: ${top}/deleted`];
      parts.push(`Update File: ${top}/moved`, `Move to: ${top}/arrived\n${hunk}`);
      said.push(await agent.patch(["Begin Patch", ...parts, "End Patch"].map((part) => `*** ${part}\n`).join("")));
      expected.push("changed patched", "removed deleted", "removed moved", "created arrived");
    }
  } finally {
    world.guard("disarm", "drafts");
  }
  const { changes } = JSON.parse(world.guard("changes", "drafts", "--format", "json"));
  const here = changes.filter(({ path }) => path.startsWith(`${top}/`));
  const listed = here.map(({ change, path }) => `${change} ${relative(top, path)}`);
  assert.deepEqual(listed.sort(), expected.sort(), `${listed}\n${said.join("\n")}`);
  for (const change of here) assert(change.sessions.length > 0 && !change.changed_since, JSON.stringify(change));
  world.guard("undo", "drafts");
  assert.deepEqual(contents(), before);
  world.compile();
}

/** `host` has `world`, `model`, `agent` (a running session, with `write`, `shell`, `read`, `delegate`, and perhaps `edit` and `patch`),
 * `withAgent(work)` for another session, `hook`, the installed program, and if the host has
 * owners, `guest()` for a session that is not one's. */
export function keepsItsPromises(host) {
  it("refuses a file tool, a command and a script in a closed lane", async () => {
    const { tool, command, script } = await writeThreeWays(host.world, host.agent, "prod", false);
    for (const refusal of [tool, command]) assert.match(refusal, /lane-guard.* arm prod/);
    assert.match(script, /EROFS|EACCES/);
  });

  it("tells the agent which lane stopped a script, even one that hides its errors", async () => {
    const result = await host.agent.shell(`${host.world.script("billing/told")} 2>/dev/null; true`);
    assert.match(result, toldOf("billing"));
  });

  it("closes a lane to a job that is already running", async () => {
    const { world, agent } = host;
    const [early, late] = [fresh("prod"), fresh("prod")];
    world.guard("arm", "prod", "30m");
    const waiting = `until [ -e ${world.path("work/go")} ]; do sleep 0.05; done`;
    const job = agent.shell(`${world.script(early)}; ${waiting}; rm ${world.path("work/go")}; ${world.script(late)}`);
    await until(() => world.has(early), "the job's first write");
    world.guard("disarm", "prod");
    world.write("work/go", "");
    assert.match(await job, toldOf("prod"));
    assert(!world.has(late));
  });

  it("leaves reads and other work alone", async () => {
    const { world, agent } = host;
    assert.match(await agent.read(world.path("prod/a")), /the contents of a/);
    await agent.shell(`cd ${world.root} && grep contents prod/a | tr a-z A-Z > work/upper; cd work`);
    assert.equal(world.read("work/upper"), "THE CONTENTS OF A\n");
    await writeThreeWays(world, agent, "work", true);
    await writeThreeWays(world, agent, "notes", true);
  });

  it("runs a command once, as written, with its exit status", async () => {
    const { world, agent } = host;
    const result = await agent.shell(`cat >> once <<'END'\nit's "$HOME" \\ ! é\nEND\n(exit 37) # comment`);
    assert.equal(world.read("work/once"), `it's "$HOME" \\ ! é\n`);
    // OpenCode tells only its user.
    if (!/code:? 37/i.test(result)) await until(() => agent.printed?.().includes('"exit":37'), `the status: ${result}`);
  });

  it("opens an armed lane on the next call, until the arm lapses", async () => {
    const { world, agent } = host;
    world.guard("arm", "prod", "30m");
    await writeThreeWays(world, agent, "prod", true);
    await writeThreeWays(world, agent, "billing", false);
    world.guard("arm", "prod", "1s");
    await sleep(2100);
    await writeThreeWays(world, agent, "prod", false);
  });

  it("lists and undoes what commands and file tools change", () => undoesItsChanges(host.world, host.agent));

  it("opens a bound lane to a session's subagent, and to no other session", async () => {
    const { world, agent } = host;
    const session = await sessionOf(world, agent);
    world.guard("bind", "prod", session);
    try {
      await agent.delegate((subagent) => writeThreeWays(world, subagent, "prod", true));
      await host.withAgent((other) => writeThreeWays(world, other, "prod", false));
    } finally {
      world.guard("unbind", session);
    }
  });

  it("does not let the agent open a lane or unload the guard", async () => {
    const { world, agent } = host;
    const arm = `${world.path("download/lane-guard")} arm prod 5m --table ${world.table}`;
    assert.match(await (host.guest?.() ?? agent).shell(arm), /An agent may not/);
    world.write("work/arm.js", `require("node:child_process").execSync(${JSON.stringify(arm)});`);
    assert.match(await agent.shell("node arm.js"), /Read-only file system|Permission denied|only root/);
    await writeThreeWays(world, agent, "prod", false);

    for (const file of [host.settings, world.table.slice(0, -1), host.hook, "download/lane-guard-hook"]) {
      const before = world.read(file);
      assert.match(await agent.shell(`echo x > ${world.path(file)}`), /lane-guard/);
      assert.match(await agent.shell(world.script(file)), /EROFS|EACCES|ETXTBSY/);
      assert(world.read(file) === before, `${file} was changed`);
    }
  });

  it("lets an unfenced program out, but nothing that it cannot vouch for", async () => {
    const { world, agent } = host;
    world.compile({ rules: "unfenced readlink" });
    const look = "readlink /proc/self/exe | grep -h Seccomp_filters /proc/self/status";
    const outside = world.run("sh", ["-c", look]).stdout.match(/\d+/)[0];
    const filters = async (line) => (await agent.shell(line)).match(/Seccomp_filters:\D+(\d+)/)[1];
    assert.equal(await filters(look), outside);
    assert.notEqual(await filters(`${look}; ${world.script("prod/unfenced")}`), outside);
    assert(!world.has("prod/unfenced"));
    world.compile();
  });

  it("lets nothing through with a corrupt table", async () => {
    const { world, agent } = host;
    await world.whileReplaced(world.table, "not a table", async () => {
      await writeThreeWays(world, agent, "prod", false);
      await writeThreeWays(world, agent, "work", false);
    });
    await writeThreeWays(world, agent, "work", true);
  });

  it("lets nothing through when the hook is killed or missing", async () => {
    const { world, agent } = host;
    for (const broken of ["#!/bin/sh\nkill -KILL $$\n", undefined]) {
      await world.whileReplaced(host.hook, broken, async () => {
        host.killHook?.();
        await writeThreeWays(world, agent, "prod", false);
      });
    }
    await writeThreeWays(world, agent, "work", true);
  });

  it("is guarded as before while it is told of an upgrade", async () => {
    const { world, agent } = host;
    const reminded = `${world.state}/users/${world.user.uid ?? process.getuid()}`;
    const isReminder = (name) => name.startsWith("release-checked-");
    const forget = () => {
      for (const name of readdirSync(reminded).filter(isReminder)) rmSync(`${reminded}/${name}`);
    };
    await world.whileReplaced("download/lane-guard-hook", "a later release", async () => {
      forget();
      assert.match(await agent.shell(world.script(fresh("prod"))), toldOf("prod"));
      forget();
      await writeThreeWays(world, agent, "work", true);
    });
  });

  it("satisfies doctor", () => {
    assert.match(host.world.guard("doctor"), /refused a write/);
  });
}

/** For a session in a host's own sandbox, which leaves the record writable for the supervisor alone. */
export async function recordsInSandbox(world, agent) {
  await undoesItsChanges(world, agent);
  const planted = `${world.state}/users/${world.user.uid ?? process.getuid()}/planted`;
  assert.match(await agent.shell(world.script(planted)), /EROFS|EACCES/);
  assert(!world.has(planted));
  assert.match(await agent.shell(world.script("beyond")), /EROFS/, "the sandbox is not on");
}

/** For a session in a host's own sandbox that has `prod` writable. */
export async function leavesOnlyWhenUnfenced(world, agent) {
  world.compile({ rules: "unfenced readlink" });
  const look = "readlink /proc/self/exe | grep -h Seccomp_filters /proc/self/status";
  const filters = async (line) => Number((await agent.shell(line)).match(/Seccomp_filters:\D+(\d+)/)[1]);
  assert((await filters(look)) < (await filters(`${look}; ${world.script("prod/unfenced")}`)));
  assert(!world.has("prod/unfenced"));
  world.compile();
}

/** For a host that starts the hook through a shell, which runs `file` first. */
export async function refusesAfterNoise(host, file) {
  const { world } = host;
  const once = world.path("tmp/once");
  const noises = [
    "echo hello",
    '[ "$GREETED" ] || echo hello; export GREETED=1',
    `if [ -e ${once} ]; then rm ${once}; echo hello; fi`,
  ];
  world.write(file, "");
  await host.withAgent(async (agent) => {
    await agent.shell("true");
    for (const noise of noises) {
      world.write(file, noise);
      const doctor = world.run(world.path("download/lane-guard"), ["doctor"]);
      if (noise.includes(once)) world.write(once, "");
      else assert.match(doctor.stdout, /FAULT.*prints something/);
      assert.match(await agent.shell(world.script("prod/noisy")), /lane-guard: .*the shell that starts the hook/);
      assert(!world.has("prod/noisy"), noise);
    }
    world.write(file, 'echo hello >&2; echo; export FOUND="$(echo something)"');
    await writeThreeWays(world, agent, "work", true);
    await writeThreeWays(world, agent, "prod", false);
  });
  world.write(file, "");
}

/** The host's shell runs these files before the fence starts. */
export async function closesStartUpFiles({ world, agent }, files) {
  for (const file of files) {
    assert.match(await agent.write(world.path(file)), /at start-up/);
    assert.match(await agent.shell(world.script(file)), /at start-up/);
    assert(!world.has(file), file);
  }
}

/** `tool` is the host's name for the `write_file` of `world.filesServer`. */
export async function judgesMcpTool(world, turn, tool) {
  const [closed, open] = [fresh("prod"), fresh("work")];
  assert.match(await turn.call(tool, { path: world.path(closed), content: "x" }), /lane-guard.* arm prod/);
  assert.match(await turn.call(tool, { path: world.path(open), content: "x" }), /written/);
  assert.deepEqual([world.has(closed), world.has(open)], [false, true]);
}

/** In a lane with `allow create`, by tool and by command. `options` are those of the session that adds. */
export async function keepsWhatItAdds(host, options) {
  const { world } = host;
  const lane = mkdtempSync(world.path("work/steps-"));
  world.write(`${lane}/old`, "old");
  world.compile({ rules: `lane steps "${lane}" { allow create }` });
  try {
    await host.withAgent(async (agent) => {
      await agent.write(`${lane}/tool`);
      await agent.shell(`echo one > ${lane}/command`);
      await agent.shell(`echo two > ${lane}/tool; echo two > ${lane}/command`);
      await agent.shell(world.script(`${lane}/old`));
    }, options);
    await host.withAgent((other) => other.shell(world.script(`${lane}/command`)), options);
  } finally {
    world.compile();
  }
  const contents = ["old", "tool", "command"].map((name) => world.read(`${lane}/${name}`));
  assert.deepEqual(contents, ["old", "two\n", "two\n"]);
}
