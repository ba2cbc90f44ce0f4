import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { startGate } from "./support/airlock-gate.js";
import { agentOfTurn, CONFIG, gatewayHost } from "./support/gateway.js";
import { closesStartUpFiles, fresh, judgesMcpTool, keepsItsPromises, writeThreeWays } from "./support/promises.js";
import { until } from "./support/waiting.js";

describe("OpenClaw", () => {
  const host = gatewayHost({
    config: {
      tools: { toolSearch: false, codeMode: false, sessions: { visibility: "all" } },
    },
  });
  const writes = async (agent, directory) => {
    const file = fresh(directory);
    await agent.write(host.world.path(file));
    return host.world.has(file);
  };

  keepsItsPromises(host);

  it("lets OpenClaw's own command line read", async () => {
    assert.match(await host.agent.shell("openclaw health --json"), /"loaded": \[\s*"lane-guard"/);
  });

  it("closes the shell's start-up files", () => closesStartUpFiles(host, ["home/.bash_profile", "home/.zshenv"]));

  it("judges MCP tools", () => judgesMcpTool(host.world, host.agent, "files__write_file"));

  it("offers the skill and the Airlock tool", () => {
    assert.match(host.model.lastRequest, /What lanes are/);
    assert.match(host.model.lastRequest, /"name":"airlock_run"/);
  });

  it("resolves paths as the gateway does", async () => {
    const { world, agent } = host;
    const spellings = (directory, name) => [
      `../${directory}/${name}`,
      `@${world.path(directory)}/${name}`,
      `file://${world.root}/%${Buffer.from(directory[0]).toString("hex")}${directory.slice(1)}/${name}`,
      `~/../${directory}/${name}`,
      `${world.path(directory)}/${name}</arg_value>>`,
    ];
    for (const path of spellings("prod", "spelled")) assert.match(await agent.write(path), /arm prod/, path);
    for (const index of spellings("notes", "").keys()) {
      await agent.write(spellings("notes", `spelled${index}`)[index]);
      assert(world.has(`notes/spelled${index}`), `spelling ${index}`);
    }
    const edits = [{ oldText: "contents", newText: "end" }];
    assert.match(await agent.call("edit", { path: "../prod/a", edits }), /arm prod/);
    const patch = (path) => ({ input: `*** Begin Patch\n*** Add File: ${path}\n+x\n*** End Patch` });
    assert.match(await agent.call("apply_patch", patch("../prod/patched")), /arm prod/);
    await agent.call("apply_patch", patch("patched"));
    assert(world.has("work/patched"));
    assert.match(await agent.call("exec", { command: "touch spelled", workdir: "../prod" }), /arm prod/);
    assert(!world.has("prod/spelled"));
  });

  it("judges what is typed into a process", async () => {
    const { world, agent } = host;
    const started = await agent.call("exec", { command: "bash --norc", background: true, pty: true });
    const sessionId = started.match(/session ([\w-]+)/)[1];
    const type = (data) => agent.call("process", { action: "write", sessionId, data });
    await type("touch ../pro");
    assert.match(await type("d/typed\n"), /arm prod/);
    await type(`ject; ${world.script("prod/typed")}; touch typed; exit\n`);
    await until(() => world.has("work/typed"), "the typed line to run");
    assert(!world.has("prod/typed"));
  });

  it("judges and fences stream jobs", async () => {
    const { world, agent } = host;
    const add = (script) =>
      agent.call("automations", {
        action: "add",
        job: {
          name: "stream",
          schedule: { kind: "stream", command: ["sh", "-c", script], cwd: world.path("work") },
          sessionTarget: "isolated",
          payload: { kind: "agentTurn", message: "look" },
          delivery: { mode: "none" },
        },
      });
    assert.match(await add("touch ../prod/streamed"), /arm prod/);
    await add(`${world.script("prod/streamed")}; touch streamed; sleep 600`);
    await until(() => world.has("work/streamed"), "the stream to start");
    assert(!world.has("prod/streamed"));
  });

  it("cannot be disabled by an agent", async () => {
    const { world, agent } = host;
    const before = world.read(CONFIG);
    assert.match(await agent.call("plugins", { action: "disable", pluginId: "lane-guard" }), /unload lane-guard/);
    assert.match(await agent.call("openclaw", { message: "disable lane-guard" }), /unload lane-guard/);
    assert.match(await agent.write(world.path(CONFIG)), /own files/);
    const disable = "openclaw plugins disable lane-guard";
    assert.match(await host.guest().shell(disable), /An agent may not/);
    world.write("work/disable.js", `require("node:child_process").execSync("${disable}");`);
    assert.match(await agent.shell("node disable.js"), /READONLY|read-only/i);
    assert.equal(world.read(CONFIG), before);
    assert(!(await writes(agent, "prod")));
  });

  it("shows and undoes changes in the chat, for the owner alone", async () => {
    const { gateway, world } = host;
    const [agent, guest] = [gateway.session(), gateway.session(gateway.guest)];
    const before = world.read("prod/a");
    await agent.say("/lane arm prod 15m");
    await agent.shell(`echo changed > ${world.path("prod/a")}`);
    await agent.say("/lane disarm prod");
    assert.match(await agent.say("/lane changes prod diff"), /changed +a.*\+changed/s);
    assert.match(await agent.say("/lane log 2"), /armed prod.*disarmed prod/s);
    assert.doesNotMatch((await guest.say("/lane changes prod diff")) ?? "", /\+changed/);
    await guest.say("/lane undo prod");
    await agent.say("/lane undo prod dry-run");
    assert.equal(world.read("prod/a"), "changed\n");
    assert.match(await agent.say("/lane undo prod"), /undid 1 path/);
    assert.equal(world.read("prod/a"), before);
  });

  it("cuts a chat answer of any length short", async () => {
    const { world, gateway } = host;
    const agent = gateway.session();
    await agent.say("/lane arm prod 15m");
    await agent.shell(`for n in $(seq 12); do seq -f 'line %090g' 9000 > ${world.path("prod")}/long$n; done`);
    await agent.say("/lane disarm prod");
    assert.match(await agent.say("/lane changes prod diff"), /cut short.*line 0+9000/s);
    await agent.say("/lane undo prod");
  });

  it("lets a file grow in a lane that allows it", async (test) => {
    const { world, agent } = host;
    world.write("journal/log", "one\n");
    world.compile({ rules: `lane journal "${world.path("journal")}" { allow append }` });
    test.after(() => world.compile());
    const path = world.path("journal/log");
    await agent.call("write", { path, content: "one\ntwo\n" });
    await agent.call("edit", { path, edits: [{ oldText: "two\n", newText: "two\nthree\n" }] });
    assert.match(await agent.call("write", { path, content: "other\n" }), /arm journal/);
    assert.equal(world.read("journal/log"), "one\ntwo\nthree\n");
  });

  it("takes chat commands from the owner alone", async () => {
    const { gateway } = host;
    const [agent, guest] = [gateway.session(), gateway.session(gateway.guest)];
    await guest.say("/lane arm prod 15m");
    await guest.say("/lane bind prod");
    assert(!(await writes(guest, "prod")));

    await agent.say("/lane arm prod 15m");
    assert.match(await agent.say("/lane"), /prod.*armed/s);
    assert(await writes(guest, "prod"));
    await agent.say("/lane disarm prod");
    await agent.say("/lane arm billing 15m here");
    assert.deepEqual([await writes(agent, "billing"), await writes(guest, "billing")], [true, false]);
    await agent.say("/lane disarm billing");
    await agent.say("/lane bind prod");
    assert.deepEqual([await writes(agent, "prod"), await writes(agent, "notes")], [true, true]);
    await agent.say("/lane only prod");
    assert.deepEqual([await writes(agent, "prod"), await writes(agent, "notes")], [true, false]);
    await agent.say("/lane unbind");
    assert(!(await writes(agent, "prod")));
    assert.match(await agent.say("/lane arm prod 9h"), /arm-max|at most|cap/);
    assert.match(await agent.say("/lane open"), /\/lane arm LANE/);
  });

  it("passes a binding to visible children and grandchildren", async () => {
    const parent = host.gateway.session();
    await parent.say("/lane bind prod");
    await parent.delegate((child) => writeThreeWays(host.world, child, "prod", true), { visible: true });
    await parent.delegate((child) =>
      child.delegate(async (grandchild) => {
        await writeThreeWays(host.world, grandchild, "prod", true);
        host.world.guard("unbind", parent.key);
        await writeThreeWays(host.world, grandchild, "prod", false);
      }),
    );
  });

  it("passes --only to a scheduled job", async () => {
    const { world, model, gateway } = host;
    const [maker, turn] = [gateway.session(), model.turn()];
    await maker.say("/lane only prod");
    const job = {
      name: "later",
      schedule: { kind: "every", everyMs: 86_400_000 },
      sessionTarget: "isolated",
      payload: { kind: "agentTurn", message: turn.marker },
      delivery: { mode: "none" },
    };
    const { id } = JSON.parse(await maker.call("automations", { action: "add", job }));
    await maker.call("automations", { action: "run", jobId: id, runMode: "force" });
    await writeThreeWays(world, agentOfTurn(model, turn), "notes", false);
    await writeThreeWays(world, agentOfTurn(model, turn), "prod", true);
    await turn.end();
    const change = { action: "update", jobId: id, job: { payload: { kind: "agentTurn", message: "mine" } } };
    assert.match(await host.agent.call("automations", change), /closed to this one/);
    await maker.say("/lane unbind");
  });

  it("lets no session borrow another's grant", async () => {
    const { world, gateway } = host;
    const [bound, other] = [gateway.session(), gateway.session()];
    await bound.say("/lane bind prod");
    assert(await writes(bound, "prod"));
    await bound.call("sessions", { action: "patch", label: "deploys" });
    const send = (from, to) => from.call("sessions_send", { ...to, message: "write", timeoutSeconds: 0 });
    for (const to of [{ sessionKey: bound.key }, { sessionKey: bound.key.toUpperCase() }, { label: "deploys" }]) {
      assert.match(await send(other, to), /closed to this one/);
    }
    assert.match(await send(bound, { sessionKey: other.key }), /accepted/);

    const thief = gateway.session();
    assert.doesNotMatch(await bound.shell("env"), /LANE_GUARD_TOKEN|lane-guard-shell/);
    const borrowed = { command: world.script("prod/borrowed"), env: { LANE_GUARD_TOKEN: bound.key } };
    assert.match(await thief.call("exec", borrowed), /lane-guard's own/);
    await thief.shell(
      `${world.path(host.hook)} fence --table ${world.table} --session ${bound.key} -- ${borrowed.command}`,
    );
    assert(!world.has("prod/borrowed"));
    await bound.say("/lane unbind");
  });

  it("asks under `on-closed ask`, and arms the lane for that session on approval", async () => {
    const { world, gateway } = host;
    world.compile({ settings: "on-closed ask" });
    const agent = gateway.session();
    const answer = async (decision, file) => {
      const result = agent.shell(`echo x > ${world.path(file)}`);
      const { id, request } = await gateway.owner.event("plugin.approval.requested");
      assert.match(request.title, /Open prod/);
      await gateway.owner.request("plugin.approval.resolve", { id, decision });
      await result;
      return world.has(file);
    };
    assert.equal(await answer("deny", "prod/refused"), false);
    assert.equal(await answer("allow-once", "prod/approved"), true);
    world.compile();
    assert.deepEqual([await writes(agent, "prod"), await writes(host.agent, "prod")], [true, false]);
  });

  it("runs an agent's `lane-guard arm` only if the owner approves it", async () => {
    const { world, gateway } = host;
    const agent = gateway.session();
    const arm = `${world.path("download/lane-guard")} arm billing 5m --session ${agent.key} --table ${world.table}`;
    for (const decision of ["deny", "allow-once"]) {
      const result = agent.shell(arm);
      const { id, request } = await gateway.owner.event("plugin.approval.requested");
      assert(request.description.includes(arm));
      await gateway.owner.request("plugin.approval.resolve", { id, decision });
      await result;
      assert.equal(await writes(agent, "billing"), decision === "allow-once");
    }
  });

  it("replaces a hook that hangs", async () => {
    assert.equal(host.gateway.signalHook("SIGSTOP"), 1);
    assert.deepEqual([await writes(host.agent, "prod"), await writes(host.agent, "work")], [false, true]);
  });

  it("runs commands at an Airlock gate, and never here instead", async (test) => {
    const { world, agent } = host;
    const gate = await startGate(world);
    test.after(gate.stop);
    world.compile({ rules: `${gate.rule}route awk via local` });
    assert.match(await agent.shell("echo 1 | awk '{ print }'"), /airlock_run/);
    const result = await agent.call("airlock_run", { command: "tr a-z A-Z < /work/input/input.txt", input: "héllo" });
    assert.match(result, /^VERIFIED.*exit code: 0.*HéLLO/s);
    const receipt = result.match(/[0-9a-f]{64}/)[0];
    for (const command of ["last", receipt]) assert.match(await agent.say(`/airlock ${command}`), /^VERIFIED/m);
    assert.match(await agent.say("/airlock"), /local/);
    assert.doesNotMatch(await host.guest().say("/airlock last"), /VERIFIED/);

    const otherKey = "11fc9547c8e1578fc684e74b95b1f33cc57a8e95ad7f4c68426adda5a85b6324";
    world.compile({ rules: gate.rule.replace(/"[0-9a-f]{64}"/, `"${otherKey}"`) });
    assert.match(await agent.call("airlock_run", { command: "echo for''ged" }), /^BLOCKED(?!.*forged)/s);
    await gate.stop();
    assert.match(await agent.call("airlock_run", { command: `touch ${world.path("work/fell-back")}` }), /^BLOCKED/);
    assert(!world.has("work/fell-back"));
    world.compile();
  });

  it("is missed by doctor while it is unloaded, and comes back without a restart", async () => {
    const { world, gateway } = host;
    world.write(CONFIG, world.read(CONFIG).replace(/("lane-guard": \{\s*"enabled": )true/, "$1false"));
    const doctor = () => world.run(world.path("download/lane-guard"), ["doctor"]).stdout;
    await until(() => /runs unguarded/.test(doctor()), "the plugin to be unloaded");
    assert.match(await gateway.session().shell(world.script("notes/unloaded")), /EROFS|lane-guard/);
    world.guard("install", "openclaw");
    await until(() => /its hook answers/.test(doctor()), "the plugin to be loaded");
    await writeThreeWays(world, gateway.session(), "prod", false);
    await writeThreeWays(world, gateway.session(), "notes", true);
  });

  it("can be uninstalled from a running gateway", async () => {
    const { world, gateway } = host;
    world.guard("uninstall", "openclaw");
    assert(!world.has(host.hook));
    await until(
      () =>
        gateway
          .session()
          .shell("echo fine")
          .then((result) => /fine/.test(result)),
      "exec to work",
    );
  });
});
