import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { CONFIG, gatewayHost } from "./support/gateway.js";

describe("OpenClaw with Tool Search and an exec allowlist, from a folder that is only listed", () => {
  const host = gatewayHost({
    config: { tools: { exec: { security: "allowlist", ask: "off" } } },
    install(world) {
      // Installed with no configuration in sight, so only the running gateway can say where its own files are.
      const config = JSON.parse(world.read(CONFIG));
      world.writePolicy();
      const install = ["install", "openclaw", "--dir", world.path("plugin folder"), "--table", world.table];
      const env = { ...world.env, HOME: world.path("elsewhere") };
      assert.equal(world.run(world.path("download/lane-guard"), install, { env }).status, 0);
      const listed = { load: { paths: [world.path("plugin folder")] }, entries: { "lane-guard": { enabled: true } } };
      world.write(CONFIG, { ...config, plugins: { ...config.plugins, ...listed } });
      return "plugin folder";
    },
  });

  it("keeps the allowlist working", async () => {
    const { world, agent, gateway } = host;
    const { hash: baseHash } = await gateway.owner.request("exec.approvals.get", {});
    const allowlist = ["/usr/bin/touch", process.execPath].map((pattern) => ({ pattern }));
    await gateway.owner.request("exec.approvals.set", {
      baseHash,
      file: { version: 1, agents: { main: { allowlist } } },
    });
    await agent.shell("touch listed");
    await agent.shell("mkdir unlisted");
    assert.match(await agent.shell(world.script("prod/listed")), /EROFS/);
    assert.deepEqual(
      ["work/listed", "work/unlisted", "prod/listed"].map((file) => world.has(file)),
      [true, false, false],
    );
  });

  it("lets a listed program out of the fence if the policy does", async () => {
    const { world, agent } = host;
    world.compile({ rules: `exclude "${world.path("prod")}/**/*.log"` });
    await agent.shell("touch ../prod/left.log");
    assert(world.has("prod/left.log"));
  });

  it("closes the configuration of the gateway that is running", async () => {
    const { world, agent } = host;
    const before = world.read(CONFIG);
    assert.match(await agent.write(world.path(CONFIG)), /own files/);
    assert.match(await agent.shell(world.script(CONFIG)), /EROFS/);
    assert.equal(world.read(CONFIG), before);
  });

  it("judges a tool that is reached through Tool Search", async () => {
    const call = { id: "plugins", args: { action: "disable", pluginId: "lane-guard" } };
    assert.match(await host.agent.call("tool_call", call), /unload lane-guard/);
  });
});

describe("OpenClaw in code mode", () => {
  const host = gatewayHost({
    config: { tools: { codeMode: true } },
  });

  it("runs scripts in the executor that confines them", async () => {
    const { tools } = JSON.parse(host.world.read(CONFIG));
    assert.deepEqual(tools.codeMode, { enabled: true, executor: "quickjs" });
    assert.match(await host.agent.call("exec", { title: "add", code: "return 6000 + 789;" }), /6789/);
  });

  it("judges and fences each call that a script makes", async () => {
    const { world, agent } = host;
    for (const [directory, shouldLand] of [
      ["prod", false],
      ["work", true],
    ]) {
      const calls = [
        `write(${JSON.stringify({ path: world.path(`${directory}/tool`), content: "x" })})`,
        `exec(${JSON.stringify({ command: `touch ${world.path(`${directory}/command`)}` })})`,
        `exec(${JSON.stringify({ command: world.script(`${directory}/script`) })})`,
      ];
      const result = await agent.call("exec", { title: "try", code: `return await Promise.allSettled([${calls}]);` });
      for (const way of ["tool", "command", "script"])
        assert.equal(world.has(`${directory}/${way}`), shouldLand, result);
    }
  });
});
