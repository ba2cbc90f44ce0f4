// What the gateway itself would do for an agent, outside the fence.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, it } from "node:test";
import { agentOfTurn, CONFIG, gatewayHost } from "./support/gateway.js";
import { writeLobsterPlugin } from "./support/lobster-plugin.js";
import { toldOf, writeThreeWays } from "./support/promises.js";

const WORKSHOP = "home/.openclaw/agents/main/agent/workshop-skills";

describe("OpenClaw's gateway", () => {
  const host = gatewayHost({
    config: (world) => ({
      tools: { toolSearch: false, codeMode: false },
      plugins: {
        allow: ["lane-guard", "lobster"],
        slots: { memory: "none" },
        load: { paths: [writeLobsterPlugin(world)] },
        entries: { lobster: { enabled: true } },
      },
    }),
  });

  for (const fence of ["on", "fixed"]) {
    it(`takes no orders from inside \`fence ${fence}\`, even with its token`, async (test) => {
      const { world, agent } = host;
      world.compile({ settings: `fence ${fence}` });
      test.after(() => world.compile());
      world.write("work/client.mjs", readFileSync(`${import.meta.dirname}/support/gateway-client.js`, "utf8"));
      const client = (method, params) => {
        world.write("work/request.json", params);
        return `${process.execPath} client.mjs ${method} "$(cat request.json)"`;
      };
      const arm = { sessionKey: "agent:main:other", message: "/lane arm prod 5m", idempotencyKey: fence };
      const invoke = { tool: "sessions_list", args: {} };
      const before = world.read(CONFIG);
      for (const [method, params] of [
        ["chat.send", arm],
        ["config.patch", { raw: '{"plugins": {"enabled": false}}' }],
        ["plugin.approval.resolve", { id: "any", decision: "allow-once" }],
        ["cron.add", {}],
        ["/tools/invoke", invoke],
      ]) {
        assert.match(await agent.shell(client(method, params)), /may only read from the gateway/, method);
      }
      assert.equal(world.read(CONFIG), before);
      assert.match(await agent.shell(client("cron.list", {})), /"ok":true/);
      await writeThreeWays(world, agent, "prod", false);
      assert.match(world.guard("log"), /chat.send/);

      // The same script is the operator when the owner runs it, even while a fenced job is running.
      await agent.call("exec", { command: "sleep 600", background: true });
      const owner = (method, params) => world.run("sh", ["-c", client(method, params)]).stdout;
      assert.match(owner("chat.send", { ...arm, message: "/lane" }), /"ok":true/);
      assert.match(owner("/tools/invoke", invoke), /^200/);
    });
  }

  it("opens no debugger on a signal", async () => {
    const { agent, gateway } = host;
    await agent.shell(`kill -USR1 ${gateway.process.pid}`);
    assert.match(await agent.shell("echo alive"), /alive/);
    assert.doesNotMatch(gateway.process.output, /Debugger listening/);
  });

  it("lets no agent write the code that it loads", async () => {
    const { world, agent } = host;
    const inState = ["npm/projects/a/index.js", "git/a/index.js", "hooks/a/handler.js", "agents/main/agent/other"];
    for (const file of [...inState.map((name) => `home/.openclaw/${name}`), "lobster/other.js"]) {
      world.write(file, "the owner's");
      assert.match(await agent.write(world.path(file)), /own files/);
      assert.match(await agent.shell(world.script(file)), /EROFS/);
      assert.equal(world.read(file), "the owner's");
    }
  });

  it("closes OpenClaw's own package", async () => {
    // A path that cannot be made, so that a failure of this test leaves the shared package alone.
    const file = `${process.env.LANE_GUARD_HOSTS}/node_modules/openclaw/package.json/below`;
    assert.match(await host.agent.write(file), /own files/);
  });

  it("gives a binding for an agent to each of its sessions", async () => {
    const { world, gateway } = host;
    world.guard("bind", "billing", "agent:main");
    await writeThreeWays(world, gateway.session(), "billing", true);
    world.guard("unbind", "agent:main");
    await writeThreeWays(world, gateway.session(), "billing", false);
  });

  const lobster = (input) => host.agent.call("lobster", { action: "run", ...input });

  it("judges and fences the commands of a lobster pipeline", async () => {
    const { world } = host;
    for (const pipeline of ["exec touch ../prod/step", "json | exec --shell 'echo x > ../prod/step'"]) {
      assert.match(await lobster({ pipeline }), /lane-guard arm prod/);
    }
    for (const pipeline of [`exec ${world.script("prod/step")}`, `exec "${world.script("prod/step")}"`]) {
      assert.match(await lobster({ pipeline }), toldOf("prod"));
    }
    assert(!world.has("prod/step"));
    const quoted = String.raw`exec --json printf '["it\'s | \\\\", "b"]' | head --n 1 | exec --stdin raw --shell "tee \"a b\""`;
    const { output } = JSON.parse(await lobster({ pipeline: quoted }));
    assert.deepEqual([output, world.read("work/a b")], [["it's | \\"], "it's | \\"]);
  });

  it("runs a lobster workflow from a file, or resumes one, only if the owner approves", async () => {
    const { world, gateway } = host;
    const answer = async (decision, input) => {
      const result = lobster(input);
      const { id, request } = await gateway.owner.event("plugin.approval.requested");
      assert.match(request.description, /outside the fence/);
      await gateway.owner.request("plugin.approval.resolve", { id, decision });
      await result;
    };
    const workflow = (command) => world.write("work/flow.lobster", `steps:\n  - id: a\n    command: ${command}\n`);
    workflow("touch ../prod/flowed");
    assert.match(await lobster({ pipeline: "flow.lobster" }), /lane-guard arm prod/);
    workflow("touch flowed");
    for (const decision of ["deny", "allow-once"]) {
      await answer(decision, { pipeline: "flow.lobster" });
      assert.equal(world.has("work/flowed"), decision === "allow-once");
    }
    const halted = JSON.parse(await lobster({ pipeline: "exec echo a | approve | exec touch resumed" }));
    await answer("allow-once", { action: "resume", token: halted.requiresApproval.resumeToken, approve: true });
    assert(world.has("work/resumed"));
  });

  /** Plays a run that maintains the learnt skills. */
  async function review(turn, skill) {
    const { world, model } = host;
    const reviewer = agentOfTurn(model, turn);
    assert.match(await reviewer.write(`${skill}/SKILL.md`), /wrote/);
    await reviewer.shell(`touch ${skill}/notes`);
    assert.match(await reviewer.shell("touch ../models.json"), /own files/);
    await turn.end();
    assert(world.has(`${WORKSHOP}/${skill}/SKILL.md`) && world.has(`${WORKSHOP}/${skill}/notes`));
  }

  it("lets the weekly review maintain the learnt skills", async () => {
    const { model, gateway } = host;
    const { jobs } = await gateway.owner.request("cron.list", { includeDisabled: true });
    const job = jobs.find(({ name }) => name === "skill-collection-review-main");
    const turn = model.turn(job.payload.message.split("\n")[0]);
    await gateway.owner.request("cron.run", { id: job.id, mode: "force" });
    await review(turn, "weekly");
  });

  it("lets an agent learn from a long turn", async () => {
    const { world, model, gateway } = host;
    const [work, afterwards] = [model.turn(), model.turn("Skill review. Distill")];
    const said = gateway.session().say(work.marker);
    for (let step = 0; step < 10; step++) await work.call("exec", { command: `cat ${world.path("prod/a")} # ${step}` });
    await work.end();
    await said;
    await review(afterwards, "learnt");
  });
});
