// Root-owned installs with unprivileged hosts. `.ci/hosts` gives this suite a throwaway /etc, /usr/local and /var/lib.

import assert from "node:assert/strict";
import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { describe, it } from "node:test";
import { CLAUDE, CODEX, GEMINI, OPENCODE } from "./support/coding-agents.js";
import { gatewayHost } from "./support/gateway.js";
import { keepsItsPromises, recordsInSandbox, toldOf, writeThreeWays } from "./support/promises.js";
import { terminalHost } from "./support/terminal-host.js";
import { needsThrowawaySystem, World } from "./support/world.js";

const { skip } = needsThrowawaySystem;

const PLUGIN = "/usr/local/lib/lane-guard/openclaw";

/** Hands the world to a new user, who then installs with sudo. */
function installForSystem(world, host) {
  const user = `${host}-user`;
  assert.equal(world.run("useradd", ["--no-create-home", "--home-dir", world.path("home"), user]).status, 0);
  const id = (flag) => Number(world.run("id", [flag, user]).stdout);
  world.user = { uid: id("-u"), gid: id("-g") };
  world.run("chown", [
    "-R",
    `${user}:`,
    ...["home", "tmp", "work", "prod", "billing", "notes"].map((name) => world.path(name)),
  ]);
  Object.assign(world, { table: "/etc/lane-guard/policy.lgt", state: "/var/lib/lane-guard" });
  world.writePolicy();
  const env = { PATH: world.env.PATH, HOME: "/nonexistent", SUDO_USER: user };
  const { status, stdout, stderr } = world.run(world.path("download/lane-guard"), ["install", host, "--system"], {
    env,
  });
  assert.equal(status, 0, stdout + stderr);
  return `/usr/local/lib/lane-guard/${host}`;
}

function uninstall(world, host) {
  const env = { ...world.env, ...(world.user.uid && { SUDO_USER: `${host}-user` }) };
  assert.equal(world.run("/usr/local/bin/lane-guard", ["uninstall", host, "--system"], { env }).status, 0);
  const left = ["/usr/local/bin", "/etc/sudoers.d", "/etc/apparmor.d"].flatMap((directory) => readdirSync(directory));
  assert.deepEqual(
    left.filter((name) => name.startsWith("lane-guard") && !name.endsWith(".old")),
    [],
  );
}

describe("a first system install", { skip }, () => {
  it("adopts the user's policy, unless it would mean something else in /etc", (test) => {
    const world = new World();
    test.after(() => world.remove());
    const run = (...args) => world.run(world.path("download/lane-guard"), args);
    world.write(world.table.slice(0, -1), 'lane prod "../../../prod"');
    assert.match(run("install", "gemini", "--system").stderr, /relative paths/);
    rmSync(world.table.slice(0, -1));
    assert.equal(run("init", world.path("prod"), "--table", world.table).status, 0);
    assert.match(run("install", "gemini", "--system", "--dry-run").stdout, /would create .etc.lane-guard.policy.lg/);
    assert(!existsSync("/etc/lane-guard"));
    assert.equal(run("install", "gemini", "--system").status, 0);
    assert.match(run("doctor").stdout, /etc.lane-guard.policy.lgt is sound.*the fence stopped a write/s);
    uninstall(world, "gemini");
  });
});

describe("OpenClaw, installed by root for an unprivileged gateway", { skip }, () => {
  const host = gatewayHost({
    config: { tools: { toolSearch: false, codeMode: false } },
    install(world) {
      world.write("/usr/local/bin/lane-guard-arm", "#!/bin/sh\n# the predecessor\n", 0o755);
      return installForSystem(world, "openclaw");
    },
  });
  const sudo = (...args) => host.world.run("sudo", ["-n", `${PLUGIN}/bin/lane-guard`, ...args], host.world.user);

  keepsItsPromises(host);

  it("leaves the guard's files to root, and the configuration to the gateway", () => {
    const { world } = host;
    assert.equal(world.run("find", ["/usr/local/lib/lane-guard", "/etc/lane-guard", "!", "-user", "root"]).stdout, "");
    assert.equal(statSync(world.path(host.settings)).uid, world.user.uid);
    const doctor = world.run("/usr/local/bin/lane-guard", ["doctor"], world.user);
    assert.equal(doctor.status, 0, doctor.stdout);
    assert.match(doctor.stdout, /the fence stopped a write.*has the plugin loaded/s);
  });

  it("changes grants from the chat, through sudo", async () => {
    const agent = host.gateway.session();
    await agent.say("/lane bind prod");
    await writeThreeWays(host.world, agent, "prod", true);
    await agent.say("/lane unbind");
    await writeThreeWays(host.world, agent, "prod", false);
  });

  it("keeps the sudoers rule from the agent's commands", async () => {
    const { world } = host;
    const arm = `sudo -n ${PLUGIN}/bin/lane-guard arm prod 5m`;
    assert.match(await host.guest().shell(arm), /An agent may not/);
    world.write("work/sudo.js", `require("node:child_process").execSync("${arm}");`);
    assert.match(await host.agent.shell("node sudo.js"), /sudo: /);
    await writeThreeWays(world, host.agent, "prod", false);
  });

  const doctor = (options) => host.world.run("/usr/local/bin/lane-guard", ["doctor"], options).stdout;

  it("has doctor try the rule, as root too", async () => {
    const { world } = host;
    for (const user of [world.user, {}]) {
      assert.match(doctor(user), /ok .*sudo lets the gateway/);
      await world.whileReplaced("/etc/sudoers", "root ALL = (ALL) ALL\n", () => {
        assert.match(doctor(user), /FAULT.*cannot change grants through sudo/);
      });
    }
  });

  it("changes grants, and does nothing else, under a sudo-rs that has no wildcards", async (test) => {
    const { world } = host;
    const program = "/usr/local/bin/sudo-rs";
    assert.equal(
      world.run("install", ["-m4755", `${process.env.LANE_GUARD_HOSTS}/sudo-rs/bin/sudo`, program]).status,
      0,
    );
    assert.equal(world.run("mount", ["--bind", program, "/usr/bin/sudo"]).status, 0);
    test.after(() => world.run("umount", ["/usr/bin/sudo"]));
    assert.match(world.run("sudo", ["--version"]).output.join(""), /sudo-rs/);
    const agent = host.gateway.session();
    await agent.say("/lane bind prod");
    await writeThreeWays(world, agent, "prod", true);
    await agent.say("/lane unbind");
    await writeThreeWays(world, agent, "prod", false);
    assert.match(doctor(world.user), /ok .*sudo lets the gateway/);

    const copy = `${PLUGIN}/bin/lane-guard`;
    const [alias, run] = [world.path("work/lane-guard-lane"), ["run", "--", "touch", world.path("work/as-root")]];
    world.run("ln", ["-s", copy, alias]);
    for (const words of [
      [copy, ...run],
      [copy, "--format=json", "compile"],
      [alias, "arm"],
      [alias, ...run],
    ]) {
      assert.match(
        world.run("sudo", ["-n", ...words], world.user).stderr,
        words[0] === copy ? /only changes grants/ : /only changes grants|can't do that/,
      );
    }
    for (const option of ["SUDO_COMMAND=other", "--preserve-env=SUDO_COMMAND"]) {
      const env = { ...world.env, SUDO_COMMAND: "other" };
      assert.notEqual(world.run("sudo", ["-n", option, copy, ...run], { ...world.user, env }).status, 0);
    }
    assert(!world.has("work/as-root"));
  });

  it("lets sudo run the grant commands only, with no --table, and only while the fence is on", () => {
    const { world } = host;
    assert.equal(world.run("visudo", ["-c"]).status, 0);
    assert.equal(sudo("disarm", "prod").status, 0);
    for (const refused of [
      ["compile"],
      ["lane", "unprotect", "prod"],
      ["run", "--", "true"],
      ["--table", "/x", "arm", "a", "1m"],
    ]) {
      assert.match(sudo(...refused).stderr, /password is required/);
    }
    for (const table of [["--table", "/x"], ["--table=/x"], ["--table", world.table]]) {
      assert.match(sudo("disarm", ...table, "prod").stderr, /takes no --table/);
    }
    world.compile({ settings: "fence off" });
    assert.match(sudo("arm", "prod", "5m").stderr, /with the fence off/);
    world.guard("install", "openclaw", "--system", "--user", "openclaw-user");
    assert(!existsSync("/etc/sudoers.d/lane-guard"));
    world.compile();
  });

  it("links the predecessor's commands, and keeps what they replace", async () => {
    const { world, agent } = host;
    assert.equal(world.run("/usr/local/bin/lane-guard-arm", ["5", "billing"]).status, 0);
    await writeThreeWays(world, agent, "billing", true);
    world.guard("disarm", "billing");
    assert.match(world.read("/usr/local/bin/lane-guard-arm.old"), /the predecessor/);
  });

  it("supplies an AppArmor profile, disabled where the parser is too old for it", () => {
    const { world } = host;
    const profile = "/etc/apparmor.d/lane-guard-openclaw";
    const parse = (...args) => world.run("apparmor_parser", ["--skip-kernel-load", "--skip-cache", ...args]);
    assert.equal(parse(profile).status, 0);
    assert.equal(existsSync(profile.replace(".d/", ".d/disable/")), !existsSync("/etc/apparmor.d/abi/4.0"));
    assert.match(world.read(profile), /^ {2}userns,$/m);
    // All but that rule is valid for every parser.
    world.write("profile", world.read(profile).replace("userns,", "").replace("abi/4.0", "abi/3.0"));
    assert.equal(parse("--names", world.path("profile")).stdout.trim(), "lane-guard-openclaw");
  });

  it("uninstalls", () => uninstall(host.world, "openclaw"));
});

const SYSTEM_SETTINGS = {
  claude: "/etc/claude-code/managed-settings.d/50-lane-guard.json",
  codex: "/etc/codex/requirements.toml",
};

for (const [definition, files] of [
  [CLAUDE, { "work/.claude/settings.json": { disableAllHooks: true, env: { CLAUDE_CODE_SHELL_PREFIX: "" } } }],
  [CODEX, { "work/.codex/config.toml": "[features]\nhooks = false\n", "/etc/codex/requirements.toml": "# Ours.\n" }],
  [GEMINI, { "work/.gemini/settings.json": { hooksConfig: { enabled: false } } }],
  [OPENCODE, { "work/opencode.json": { plugin: [], shell: "/bin/sh" } }],
]) {
  describe(`${definition.name}, installed by root`, { skip }, () => {
    const host = terminalHost(definition, (world) => {
      for (const [file, contents] of Object.entries(files)) world.write(file, contents);
      return installForSystem(world, definition.name);
    });

    it("holds in a project that tries to switch hooks off", async () => {
      const { tool } = await writeThreeWays(host.world, host.agent, "prod", false);
      assert.match(tool, /sudo lane-guard arm prod/);
      await writeThreeWays(host.world, host.agent, "work", true);
    });

    if (definition === CLAUDE || definition === CODEX) {
      it("has the live fence inside the host's own sandbox", async () => {
        const { world } = host;
        const sandbox = { enabled: true, filesystem: { allowWrite: [world.path("prod")] } };
        world.write("work/.claude/settings.local.json", { sandbox });
        const probe = async (agent) => {
          assert.match((await writeThreeWays(world, agent, "prod", false)).script, toldOf("prod"));
          await writeThreeWays(world, agent, "work", true);
          await recordsInSandbox(world, agent);
        };
        await host.withAgent(probe, { sandbox: ["-s", "workspace-write", "--add-dir", world.path("prod")] });
      });

      it("leaves a hook that the owner has put in our group", () => {
        const { world } = host;
        const file = SYSTEM_SETTINGS[definition.name];
        const before = world.read(file);
        const mine =
          definition === CODEX ? '[[hooks.PreToolUse.hooks]]\ncommand = "mine.sh"\n' : '{"command": "mine.sh"},';
        world.write(file, definition === CODEX ? before + mine : before.replace('"hooks": [', `$&${mine}`));
        const guard = (verb) => world.guard(verb, definition.name, "--system", "--user", `${definition.name}-user`);
        assert.match(guard("install"), /nothing to change/);
        guard("uninstall");
        assert.match(world.read(file), /mine.sh/);
        assert.doesNotMatch(world.read(file), /lane-guard/);
        if (files[file]) world.write(file, files[file]);
        else rmSync(file);
        guard("install");
      });
    }

    it("installs only once, and uninstalls", () => {
      const { world } = host;
      assert.match(
        world.guard("install", definition.name, "--system", "--user", `${definition.name}-user`),
        /nothing to change/,
      );
      uninstall(world, definition.name);
      assert(!existsSync(SYSTEM_SETTINGS.claude));
      for (const [file, contents] of Object.entries(files).filter(([file]) => file.startsWith("/etc"))) {
        assert.equal(world.read(file), contents);
      }
    });
  });
}
