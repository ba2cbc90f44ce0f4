// Carries tool calls to the hook, and its answers back.

import { Installation } from "./installation.js";
import { findSession, lineageOf, ownPlaces, placeOf } from "./sessions.js";

/** @import { Answer, Api, Caller, Ruling, ToolCall, ToolResultEvent } from "./types.js" */

/** With the hook out of reach, these still let the agent look around and tell the owner. */
const HARMLESS = new Set(["read", "ls", "message", "session_status", "web_fetch", "web_search"]);
/** OpenClaw says where a command is bound shortly before it asks about the call, with nothing to link the two. */
const EXEC_HOST_MEMORY_MS = 30_000;
const MAX_REMEMBERED = 4096;
/** `allow append` and the record need a file's new text. A longer one, escaped, could pass the hook's limit on a call. */
const MAX_CONTENT_LENGTH = 8 << 20;
const MAX_DESCRIPTION_LENGTH = 512;
const MAX_TITLE_LENGTH = 80;

/** @template T @param {Map<string, T>} map @param {string} key @param {T} value */
function remember(map, key, value) {
  map.delete(key);
  map.set(key, value);
  if (map.size > MAX_REMEMBERED) map.delete(map.keys().next().value ?? key);
}

/** @param {string} text @param {number} length */
const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** @param {Api} api @param {{ host: string }} event @param {Caller} caller */
export async function prepareExec(api, { host }, caller) {
  const { execHosts, hook } = Installation.of(api);
  const key = caller.sessionKey ?? "";
  remember(execHosts, key, (execHosts.get(key) ?? new Map()).set(host, performance.now()));
  if (host !== "gateway") return {};
  const answer = await hook.ask({ event: "exec-env", session: await lineageOf(api, caller), own: ownPlaces(api) });
  return (answer.decision === "allow" && answer.env) || {};
}

/** @param {Api} api @param {ToolCall} call @param {Caller} caller @returns {Promise<Ruling>} */
export async function judge(api, call, caller) {
  try {
    return ruling(api, call, caller, await ask(api, call, caller));
  } catch (cause) {
    api.logger.error(`lane-guard could not judge a call to ${call.toolName}: ${cause}`);
    if (HARMLESS.has(call.toolName)) return {};
    const advice = "Do not work around this. Ask the owner to run `lane-guard doctor`.";
    return { block: true, blockReason: `lane-guard could not judge this call (${cause}), so it is refused. ${advice}` };
  }
}

/** @param {Api} api @param {ToolCall} call @param {Caller} caller */
async function ask(api, { toolName, toolKind, params, derivedPaths }, caller) {
  const installation = Installation.of(api);
  installation.takeShell();
  const since = performance.now() - EXEC_HOST_MEMORY_MS;
  const hosts = [...(installation.execHosts.get(caller.sessionKey ?? "") ?? [])];
  const isHuge = toolName === "write" && String(params.content).length > MAX_CONTENT_LENGTH;
  const message = {
    event: "tool-call",
    tool: toolName,
    kind: toolKind,
    params: isHuge ? { ...params, content: undefined } : params,
    derivedPaths,
    session: await lineageOf(api, caller),
    owner: caller.requester?.senderIsOwner === true,
    execHosts: hosts.filter(([, time]) => time > since).map(([host]) => host),
    processCwd: installation.processDirectories.get(String(params.sessionId)),
    own: ownPlaces(api),
    ...(await placeOf(api, caller)),
  };
  const answer = await installation.hook.ask(message);
  if (answer.decision !== "look-up") return answer;
  const targets = answer.references.map(async (reference) =>
    lineageOf(api, { agentId: caller.agentId, sessionKey: await findSession(api, caller, reference) }),
  );
  return installation.hook.ask({ ...message, targets: await Promise.all(targets) });
}

/** @param {Api} api @param {ToolCall} call @param {Caller} caller @param {Answer} answer @returns {Ruling} */
function ruling(api, call, caller, answer) {
  if (answer.decision === "deny") return { block: true, blockReason: answer.reason };
  if (answer.decision !== "allow" && answer.decision !== "ask") throw new Error("the hook gave no decision");
  // Returning all that was judged discards the rewrites of other plugins, which we never saw.
  const params = { ...call.params, ...answer.changes };
  if (answer.decision === "allow") return { params };
  return {
    params,
    requireApproval: {
      title: shorten(answer.title, MAX_TITLE_LENGTH),
      description: shorten(answer.reason, MAX_DESCRIPTION_LENGTH),
      severity: "warning",
      allowedDecisions: ["allow-once", "deny"],
      onResolution(decision) {
        if (decision !== "allow-once") return;
        for (const { lane, duration } of answer.arms) {
          Installation.of(api).grantNow(["arm", `--session=${caller.sessionKey}`, "--", lane, duration]);
        }
      },
    },
  };
}

/** Notes where a background process started, so that what is typed into it can be judged.
 * @param {Api} api @param {ToolResultEvent} event */
export async function noteProcess(api, { result }) {
  const { sessionId, cwd } = result.details ?? {};
  if (typeof sessionId === "string" && typeof cwd === "string") {
    remember(Installation.of(api).processDirectories, sessionId, cwd);
  }
  return undefined;
}
