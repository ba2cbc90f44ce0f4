// The owner's chat commands.

import { Installation } from "./installation.js";

/** @import { Api, ChatCommand } from "./types.js" */

const LANE_USAGE = `/lane                       what is open, to whom, for how long
/lane arm LANE 15m [here]   open it for everyone, or for this session
/lane disarm LANE
/lane bind LANE [8h]        open it for this session and its subagents
/lane only LANE [8h]        the same, and close every other lane to them
/lane unbind
/lane log [N]               the latest 20 events, or N
/lane changes [LANE [diff]] what agents changed while lanes were open
/lane undo LANE [dry-run]   take back the changes of the latest grant`;

/** OpenClaw drops all of a message after 8,000 characters. */
const MAX_ANSWER_LENGTH = 7500;

const AIRLOCK_USAGE = `/airlock [GATE]        is the gate up
/airlock last          the last run's receipt
/airlock HASH [GATE]   fetch and verify a receipt`;

/** A block that no text can close early, so that output is not taken for markup or mentions. @param {string} text */
function verbatim(text) {
  const fence = "`".repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return `${fence}\n${text.trimEnd()}\n${fence}`;
}

/** @param {string} name @param {string} description @param {string} usage
 * @param {(words: string[], session: string) => Promise<{ stdout: string, stderr: string }> | undefined} run
 * @returns {ChatCommand} */
function ownerCommand(name, description, usage, run) {
  return {
    name,
    description,
    acceptsArgs: true,
    // `requireAuth` would admit everyone who may chat.
    requiredScopes: ["operator.admin"],
    async handler({ args, sessionKey }) {
      const printed = await run(args?.match(/\S+/g) ?? [], sessionKey ?? "");
      return { text: verbatim(printed ? shortened(printed.stdout + printed.stderr) : usage) };
    },
  };
}

/** What the owner typed goes after `--`, so that it is never an option.
 * @param {string[]} words @param {string} session @returns {string[] | undefined} */
function grantArguments([verb, lane, duration, scope, ...rest], session) {
  if (verb === "unbind" && !lane) return ["unbind", "--", session];
  if (!lane || rest.length > 0) return undefined;
  if (verb === "disarm" && !duration) return ["disarm", "--", lane];
  if (verb === "arm" && duration && !scope) return ["arm", "--", lane, duration];
  if (verb === "arm" && duration && scope === "here") return ["arm", `--session=${session}`, "--", lane, duration];
  if ((verb !== "bind" && verb !== "only") || scope) return undefined;
  return [
    "bind",
    ...(verb === "only" ? ["--only"] : []),
    ...(duration ? [`--ttl=${duration}`] : []),
    "--",
    lane,
    session,
  ];
}

/** These run as the gateway's user, whose record and log they are.
 * @param {string[]} words @returns {string[] | undefined} */
function recordArguments([verb, first, second, ...rest]) {
  if (rest.length > 0) return undefined;
  if (verb === "log" && !second && /^\d{1,4}$/.test(first ?? "0")) return ["log", `--last=${first ?? 20}`];
  const option = second ? [`--${second}`] : [];
  if (verb === "changes" && (!second || second === "diff")) return [verb, ...option, ...(first ? ["--", first] : [])];
  if (verb === "undo" && first && (!second || second === "dry-run")) return [verb, ...option, "--", first];
  return undefined;
}

/** Keeps the end too, which has the summary. @param {string} text */
function shortened(text) {
  if (text.length <= MAX_ANSWER_LENGTH) return text;
  const [start, end] = [text.slice(0, MAX_ANSWER_LENGTH / 2), text.slice(-MAX_ANSWER_LENGTH / 2)];
  return `${start}\n[cut short: run this in a terminal to see all]\n${end}`;
}

/** @param {Api} api */
export function laneCommand(api) {
  return ownerCommand("lane", "Show, open and close lanes, and undo changes", LANE_USAGE, (words, session) => {
    if (words.length === 0 || words.join(" ") === "status") {
      const status = Installation.of(api).run(["status"]);
      return status.then(({ stdout, stderr }) => ({ stdout: `this session is ${session}\n${stdout}`, stderr }));
    }
    const question = recordArguments(words);
    if (question) return Installation.of(api).run(question);
    const args = grantArguments(words, session);
    return args && Installation.of(api).grant(args);
  });
}

/** @param {string[]} words @returns {string[] | undefined} */
function airlockArguments([first, gate, ...rest]) {
  if (rest.length > 0 || first === "help") return undefined;
  const on = (/** @type {string | undefined} */ name) => (name ? [`--gate=${name}`] : []);
  if (first === "last") return [...on(gate), "last"];
  if (first && /^[0-9a-f]{16,}$/i.test(first)) return [...on(gate), "receipt", first];
  return gate ? undefined : [...on(first), "health"];
}

/** @param {Api} api */
export function airlockCommand(api) {
  return ownerCommand("airlock", "Check an Airlock gate or a receipt", AIRLOCK_USAGE, (words) => {
    const args = airlockArguments(words);
    return args && Installation.of(api).run(["airlock", ...args]);
  });
}
