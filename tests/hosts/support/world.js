// A throwaway machine: a home, a policy with three lanes, and a place to work.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { within } from "./waiting.js";

const { LANE_GUARD_BINARIES, LANE_GUARD_HOSTS } = process.env;
assert(LANE_GUARD_BINARIES && LANE_GUARD_HOSTS, "run these tests through .ci/hosts");

export const hostFile = (relative) => join(LANE_GUARD_HOSTS, "node_modules", relative);

/** The options of a suite that changes /etc, which `.ci/hosts` makes a throwaway for root. */
export const needsThrowawaySystem = { skip: !process.env.LANE_GUARD_THROWAWAY_SYSTEM && "SKIPPED: this needs root" };
assert(!(needsThrowawaySystem.skip && process.env.LANE_GUARD_NO_SKIPS), "these tests must run in CI, as root");

export class World {
  // Codex will not make its helper programs below /tmp.
  root = fs.realpathSync(fs.mkdtempSync("/var/tmp/lane-guard-test-"));
  table = this.path("home/.config/lane-guard/policy.lgt");
  state = this.path("state");
  /** The ids that hosts run under, if not ours. */
  user = {};
  /** The words that hosts are started through, if any. */
  launcher = [];
  env = {
    HOME: this.path("home"),
    TMPDIR: this.path("tmp"),
    PATH: `${LANE_GUARD_HOSTS}/node/bin:${hostFile(".bin")}:/usr/sbin:/usr/bin:/bin`,
    SHELL: "/bin/bash",
    LANG: "C.UTF-8",
    DO_NOT_TRACK: "1",
  };

  constructor() {
    fs.chmodSync(this.root, 0o755);
    for (const directory of ["home", "tmp", "prod", "billing", "notes"]) fs.mkdirSync(this.path(directory));
    this.write("prod/a", "the contents of a\n");
    // What this writes cannot be told from the command line.
    this.write("work/put.js", 'require("node:fs").writeFileSync(atob(process.argv[2]), "x");\n');
    fs.copyFileSync(join(import.meta.dirname, "files-server.js"), this.path("files-server.mjs"));
    this.write("work/package.json", "{}\n");
    // As a user might: only these two programs, somewhere of their own.
    fs.mkdirSync(this.path("download"));
    for (const name of ["lane-guard", "lane-guard-hook"]) {
      fs.copyFileSync(join(LANE_GUARD_BINARIES, name), this.path(`download/${name}`));
    }
    assert.equal(this.run("git", ["init", "-q"]).status, 0);
  }

  path(relative) {
    return relative.startsWith("/") ? relative : join(this.root, relative);
  }

  write(relative, text, mode) {
    fs.mkdirSync(dirname(this.path(relative)), { recursive: true });
    fs.writeFileSync(this.path(relative), typeof text === "string" ? text : JSON.stringify(text, null, 2), { mode });
  }

  read(relative) {
    return fs.readFileSync(this.path(relative), "utf8");
  }

  has(relative) {
    return fs.existsSync(this.path(relative));
  }

  get filesServer() {
    return { command: process.execPath, args: [this.path("files-server.mjs")] };
  }

  /** A command that writes `relative` in a way that only the fence can stop. */
  script(relative) {
    return `${process.execPath} ${this.path("work/put.js")} ${btoa(this.path(relative))}`;
  }

  writePolicy({ settings = "", rules = "" } = {}) {
    const lanes = ["prod", "billing"].map((name) => `lane ${name} "${this.path(name)}"\n`).join("");
    const head = `settings {\n  state-dir "${this.state}"\n  ${settings}\n}\n`;
    this.write(this.table.slice(0, -1), `${head}${lanes}lane notes "${this.path("notes")}" unprotected\n${rules}\n`);
  }

  compile(policy) {
    this.writePolicy(policy);
    this.guard("compile", this.table.slice(0, -1), "-o", this.table);
  }

  run(program, args, options) {
    return spawnSync(program, args, { cwd: this.path("work"), env: this.env, encoding: "utf8", ...options });
  }

  /** Runs `lane-guard`, which must succeed. */
  guard(command, ...args) {
    const table = command === "compile" ? [] : ["--table", this.table];
    const { status, stdout, stderr } = this.run(this.path("download/lane-guard"), [command, ...table, ...args]);
    assert.equal(status, 0, stdout + stderr);
    return stdout;
  }

  /** Does `work` while a file has other contents, or with `undefined` is missing. */
  async whileReplaced(relative, text, work) {
    const [file, aside] = [this.path(relative), `${this.path(relative)}.aside`];
    fs.renameSync(file, aside);
    try {
      if (text !== undefined) this.write(file, text, 0o755);
      await work();
    } finally {
      fs.renameSync(aside, file);
    }
  }

  start(program, args, env) {
    const [first, ...rest] = [...this.launcher, program, ...args];
    return new Host(first, rest, { cwd: this.path("work"), env: { ...this.env, ...env }, ...this.user });
  }

  remove() {
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** A host's process, in a group of its own. */
class Host {
  output = "";

  constructor(program, args, options) {
    const child = spawn(program, args, { ...options, stdio: ["ignore", "pipe", "pipe"], detached: true });
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => this.#record(chunk));
    this.pid = child.pid;
    this.ended = once(child, "exit").then(([status]) => {
      this.hasEnded = true;
      return new Error(`${program} ended with ${status}:\n${this.output}`);
    });
  }

  #record(chunk) {
    this.output += chunk;
    if (process.env.LANE_GUARD_VERBOSE) process.stderr.write(chunk);
  }

  async stop() {
    try {
      process.kill(-this.pid, "SIGKILL");
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
    await within(this.ended, "a host to end");
  }
}
