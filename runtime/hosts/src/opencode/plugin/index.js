// lane-guard's OpenCode plugin. It carries each tool call to the hook in `bin/`, which holds the policy.

import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";

/** @import { Config, Hooks, Project } from "./types.js" */

const PROGRAMS = join(import.meta.dirname, "bin");
const SHELL = join(PROGRAMS, "lane-guard-shell");
/** Longer than the hook's own deadline. */
const TIMEOUT_MS = 10_000;
const TOAST_MS = 30_000;
/** With the hook out of reach, these still let the agent look around. */
const HARMLESS = new Set(["glob", "grep", "question", "read", "todowrite", "webfetch", "websearch"]);

/** A hook that is killed or missing gives no answer, and so this throws.
 * @param {object} event @returns {Promise<{ reason?: string, secret?: string, systemMessage?: string }>} */
async function askHook(event) {
  const { table } = JSON.parse(await readFile(join(PROGRAMS, "setup.json"), "utf8"));
  const answer = await new Promise((resolve, reject) => {
    const options = /** @type {const} */ ({ timeout: TIMEOUT_MS, killSignal: "SIGKILL" });
    const hook = execFile(
      join(PROGRAMS, "lane-guard-hook"),
      ["--host", "opencode", "--table", table],
      options,
      (error, stdout) =>
        error && !(error.code === 2 && stdout.includes('"reason"')) ? reject(error) : resolve(stdout),
    );
    // A hook that refuses before it has read its input says why in its answer.
    hook.stdin?.on("error", () => {}).end(JSON.stringify(event));
  });
  return JSON.parse(answer || "{}");
}

/** @param {Project} project @returns {Promise<Hooks>} */
async function server({ client, directory }) {
  /** @type {Config} */
  let config = {};
  let ownShell = "";
  /** A session's parent never changes. @type {Map<string, string | undefined>} */
  const parents = new Map();
  /** For the calls that may leave the fence, until they start. @type {Map<string, string>} */
  const secrets = new Map();

  /** The session and those that it descends from, nearest first. @param {string | undefined} id */
  async function lineageOf(id) {
    /** @type {string[]} */
    const keys = [];
    for (; id && !keys.includes(id); id = parents.get(id)) {
      keys.push(id);
      if (!parents.has(id))
        parents.set(id, (await client.session.get({ path: { id }, throwOnError: true })).data.parentID);
    }
    return keys;
  }

  /** @param {string} tool @param {string} sessionID @param {unknown} tool_input */
  async function judge(tool, sessionID, tool_input) {
    if (tool === "bash" && config.shell !== SHELL) throw new Error("something has replaced its shell");
    const [session_id, ...ancestor_ids] = await lineageOf(sessionID);
    const mcp_servers = Object.keys(config.mcp ?? {});
    const call = { tool_name: tool, tool_input, session_id, ancestor_ids, cwd: directory, mcp_servers };
    const answer = await askHook(call);
    const message = answer.systemMessage;
    if (message) client.tui.showToast({ body: { message, variant: "warning", duration: TOAST_MS } }).catch(() => {});
    return answer;
  }

  return {
    async config(loaded) {
      config = loaded;
      if (loaded.shell !== SHELL) ownShell = loaded.shell ?? "";
      loaded.shell = SHELL;
    },
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      const advice = "Do not work around this. Ask the owner to run `lane-guard doctor`.";
      const { reason, secret } = await judge(tool, sessionID, args).catch((cause) => {
        if (HARMLESS.has(tool)) return { reason: undefined, secret: undefined };
        throw new Error(`lane-guard could not judge this call (${cause}), so it is refused. ${advice}`);
      });
      if (reason) throw new Error(reason);
      if (secret) secrets.set(`${sessionID} ${callID}`, secret);
    },
    async "shell.env"({ sessionID, callID }, { env }) {
      env.LANE_GUARD_SESSIONS = (await lineageOf(sessionID)).join(" ");
      env.LANE_GUARD_SECRET = secrets.get(`${sessionID} ${callID}`) ?? "";
      env.LANE_GUARD_OWN_SHELL = ownShell;
      secrets.delete(`${sessionID} ${callID}`);
    },
  };
}

export default { id: "lane-guard", server };
