// The programs in this plugin's folder, and what all of its instances share.

import { spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { Clients } from "./clients.js";
import { Hook } from "./hook.js";

/** @import { Api, Scheduler, Setup } from "./types.js" */

const MAX_START_LENGTH = 8 << 20;
const END_LENGTH = 64 << 10;
const UNINSTALL_POLL_MS = 1000;
const GRANT_TIMEOUT_MS = 10_000;

/** @param {string} path */
export function expandHome(path) {
  return resolve(path.trim().replace(/^~(?=\/|$)/, homedir));
}

export class Installation {
  /** Set while the gateway's scheduler can be asked. @type {(() => Scheduler | undefined) | undefined} */
  scheduler;
  /** When each session's commands were last bound for each place. @type {Map<string, Map<string, number>>} */
  execHosts = new Map();
  /** The directory that each background process started in. @type {Map<string, string>} */
  processDirectories = new Map();
  /** @type {string | undefined} */
  #ownShell;
  /** @type {NodeJS.Timeout | undefined} */
  #watch;
  #programs;

  /** OpenClaw imports a fresh copy of the plugin for each instance, so module variables are not shared.
   * @param {Api} api @returns {Installation} */
  static of(api) {
    const shared = /** @type {Record<symbol, Installation>} */ (/** @type {unknown} */ (globalThis));
    const key = Symbol.for(`lane-guard ${api.rootDir}`);
    shared[key] ??= new Installation(api.rootDir, api.runtime.state.resolveStateDir());
    return shared[key];
  }

  /** @param {string} folder @param {string} state */
  constructor(folder, state) {
    this.#programs = join(folder, "bin");
    const config = expandHome(process.env.OPENCLAW_CONFIG_PATH?.trim() || join(state, "openclaw.json"));
    this.hook = new Hook(() => [
      join(this.#programs, "lane-guard-hook"),
      ["--host", "openclaw", "--table", this.#setup().table, "--gateway-state", state, "--gateway-config", config],
    ]);
    this.clients = new Clients(this.hook);
  }

  /** OpenClaw reads `SHELL` at each `exec`. */
  takeShell() {
    const wrapper = join(this.#programs, "lane-guard-shell");
    if (process.env.SHELL === wrapper) return;
    this.#ownShell = process.env.SHELL;
    process.env.SHELL = wrapper;
  }

  /** @param {Installation["scheduler"]} scheduler */
  start(scheduler) {
    clearInterval(this.#watch);
    this.scheduler = scheduler;
    this.takeShell();
  }

  /** `SHELL` stays ours until the plugin is uninstalled: a command that we have passed may not have started yet. */
  stop() {
    this.hook.stop();
    this.scheduler = undefined;
    clearInterval(this.#watch);
    this.#watch = setInterval(() => {
      const isOurs = process.env.SHELL?.startsWith(this.#programs);
      if (isOurs && !existsSync(join(this.#programs, "setup.json"))) process.env.SHELL = this.#ownShell ?? "/bin/sh";
    }, UNINSTALL_POLL_MS).unref();
  }

  /** Runs `lane-guard`, and gives what it printed whatever its exit status.
   * @param {string[]} args @param {{ input?: string, signal?: AbortSignal }} [options] */
  run(args, options) {
    return output(this.#withTable(args), options);
  }

  /** Runs a command that changes grants. @param {string[]} args */
  grant(args) {
    return output(this.#grantCommand(args));
  }

  /** As `grant`, for a caller that OpenClaw does not wait for. @param {string[]} args */
  grantNow(args) {
    const { status, stderr, error } = spawnSync(...this.#grantCommand(args), { timeout: GRANT_TIMEOUT_MS });
    if (status !== 0) throw error ?? new Error(String(stderr));
  }

  /** @returns {Setup} */
  #setup() {
    return JSON.parse(readFileSync(join(this.#programs, "setup.json"), "utf8"));
  }

  /** @param {string[]} args @returns {[string, string[]]} */
  #withTable(args) {
    return [join(this.#programs, "lane-guard"), args.toSpliced(1, 0, "--table", this.#setup().table)];
  }

  /** @param {string[]} args @returns {[string, string[]]} */
  #grantCommand(args) {
    if (!this.#setup().system) return this.#withTable(args);
    // In a root-owned install this program knows its table, and takes no other.
    const program = join(this.#programs, "lane-guard");
    return process.geteuid?.() === 0 ? [program, args] : ["/usr/bin/sudo", ["-n", program, ...args]];
  }
}

/** @param {[string, string[]]} command @param {{ input?: string, signal?: AbortSignal }} [options]
 * @returns {Promise<{ stdout: string, stderr: string }>} */
function output([program, args], { input, signal } = {}) {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { signal });
    const [stdout, stderr] = [keepEnds(child.stdout), keepEnds(child.stderr)];
    child.on("error", reject).on("close", (status, killedBy) => {
      if (status === null) reject(new Error(`${program} ended with ${killedBy}`));
      else resolve({ stdout: stdout(), stderr: stderr() });
    });
    // A program that refuses before it has read its input says why in its output.
    child.stdin.on("error", () => {}).end(input);
  });
}

/** Reads a stream to its end, and drops the middle of a very long one.
 * @param {import("node:stream").Readable} stream @returns {() => string} */
function keepEnds(stream) {
  let [start, end] = ["", ""];
  stream.setEncoding("utf8").on("data", (chunk) => {
    if (start.length < MAX_START_LENGTH) start += chunk;
    else end = end.slice(-END_LENGTH) + chunk;
  });
  return () => start + end;
}
