// One long-lived `lane-guard-hook`, asked a line at a time and started again when it is gone.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

/** @import { Socket } from "node:net" */
/** @import { Answer } from "./types.js" */

// Two attempts must fit in the 15 s after which OpenClaw gives up on us without saying why.
const TIMEOUT_MS = 7000;

class Child {
  /** @type {{ resolve(line: string): void, reject(cause: Error): void }[]} */
  #waiting = [];
  #process;
  isAlive = true;

  /** @param {string} program @param {string[]} args */
  constructor(program, args) {
    this.#process = spawn(program, args, { stdio: ["pipe", "pipe", "ignore"] });
    const { stdin, stdout } = this.#process;
    createInterface({ input: stdout }).on("line", (line) => this.#waiting.shift()?.resolve(line));
    for (const source of [this.#process, stdin]) source.on("error", (cause) => this.end(cause));
    this.#process.on("close", (status, signal) => this.end(new Error(`the hook ended with ${signal ?? status}`)));
    // An idle hook must not keep a command-line OpenClaw from exiting.
    this.#process.unref();
    for (const pipe of [stdin, stdout]) /** @type {Socket} */ (pipe).unref();
  }

  /** @param {string} line @returns {Promise<string>} */
  async exchange(line) {
    // Answers are matched by order, so one that is late ends the child.
    const timer = setTimeout(() => this.end(new Error("the hook did not answer in time")), TIMEOUT_MS);
    try {
      return await new Promise((resolve, reject) => {
        this.#waiting.push({ resolve, reject });
        this.#process.stdin.write(line);
      });
    } finally {
      clearTimeout(timer);
    }
  }

  /** @param {Error} cause */
  end(cause) {
    this.isAlive = false;
    this.#process.kill("SIGKILL");
    for (const { reject } of this.#waiting.splice(0)) reject(cause);
  }
}

export class Hook {
  /** @type {Child | undefined} */
  #child;
  #commandLine;

  /** @param {() => [string, string[]]} commandLine */
  constructor(commandLine) {
    this.#commandLine = commandLine;
  }

  /** @param {object} message @returns {Promise<Answer>} */
  async ask(message) {
    const line = `${JSON.stringify(message)}\n`;
    // A child may have died a moment ago without our having heard of it.
    return JSON.parse(await this.#exchange(line).catch(() => this.#exchange(line)));
  }

  stop() {
    this.#child?.end(new Error("the plugin is stopping"));
  }

  /** @param {string} line */
  async #exchange(line) {
    if (!this.#child?.isAlive) this.#child = new Child(...this.#commandLine());
    return this.#child.exchange(line);
  }
}
