// What the gateway knows of sessions: who started whom, where they work, and which one a name means.

import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expandHome, Installation } from "./installation.js";

/** @import { Api, Caller, Job, Lineage, Reference } from "./types.js" */

const DEFAULT_AGENT = "main";

/** @param {string} key */
const agentIn = (key) => /^agent:([^:]+):/.exec(key)?.[1];

/** @param {string} key */
const jobIn = (key) => /^(?:agent:[^:]+:)?cron:([^:]+)/.exec(key)?.[1];

/** @param {Api} api @param {string} sessionKey @param {string} [agentId] */
function entryOf(api, sessionKey, agentId = DEFAULT_AGENT) {
  return api.runtime.agent.session.getSessionEntry({ agentId: agentIn(sessionKey) ?? agentId, sessionKey });
}

/** @param {Api} api @param {string} id @returns {Promise<Job | undefined>} */
async function findJob(api, id) {
  const scheduler = Installation.of(api).scheduler?.();
  if (!scheduler) throw new Error("the scheduler cannot be asked who made this job");
  return (await scheduler.list({ includeDisabled: true })).find((job) => job.id === id);
}

/** Looked up at each call, because the events that announce a child come late or not at all.
 * @param {Api} api @param {Caller} caller @returns {Promise<Lineage>} */
export async function lineageOf(api, { sessionKey, agentId }) {
  /** @type {Lineage} */
  const lineage = { keys: [] };
  for (let key = sessionKey; key && !lineage.keys.includes(key); ) {
    // A key such as `global` does not say whose session it is.
    lineage.keys.push(key, ...(agentId && !agentIn(key) ? [`agent:${agentId}`] : []));
    const job = jobIn(key);
    if (job) lineage.scheduledFrom ??= lineage.keys.length;
    key = job ? (await findJob(api, job))?.owner?.sessionKey : entryOf(api, key, agentId)?.spawnedBy;
  }
  return lineage;
}

const [, script = ""] = process.argv;
/** OpenClaw loads parts of its own package as it needs them. A checkout of its source stays open.
 * It is looked up once, since an upgrade may remove it while the gateway runs. */
const OWN_PACKAGE = /^.*?\/node_modules\/openclaw(?=\/)/.exec(existsSync(script) ? realpathSync(script) : script) ?? [];

/** The folders of OpenClaw, of other plugins and of hooks, and each agent's own directory. @param {Api} api */
export function ownPlaces(api) {
  const config = api.runtime.config.current();
  const code = [...(config.plugins?.load?.paths ?? []), ...(config.hooks?.internal?.load?.extraDirs ?? [])];
  const agents = Object.keys(config.agents?.entries ?? { [DEFAULT_AGENT]: {} });
  return {
    code: code.map(expandHome).concat(OWN_PACKAGE),
    agents: agents.map((id) => api.runtime.agent.resolveAgentDir(config, id)),
  };
}

/** Whether it is one of the runs in which an agent goes over the skills that it has learnt.
 * @param {Api} api @param {string} sessionKey */
async function isSkillReview(api, sessionKey) {
  const job = jobIn(sessionKey);
  if (job) return (await findJob(api, job))?.declarationKey?.startsWith("skill-collection-review:");
  return /^agent:[^:]+:internal-session-effects:skill-workshop-review_/.test(sessionKey);
}

/** The directory that relative paths start from, and the container that the agent may be given.
 * @param {Api} api @param {Caller} caller */
export async function placeOf(api, { sessionKey, agentId = DEFAULT_AGENT }) {
  const config = api.runtime.config.current();
  const [own, defaults] = [config.agents?.entries?.[agentId], config.agents?.defaults];
  const entry = sessionKey ? entryOf(api, sessionKey, agentId) : undefined;
  const isReview = sessionKey && (await isSkillReview(api, sessionKey));
  const root = isReview && join(api.runtime.agent.resolveAgentDir(config, agentId), "workshop-skills");
  const workspace = root || entry?.spawnedWorkspaceDir || api.runtime.agent.resolveAgentWorkspaceDir(config, agentId);
  const cwd = expandHome(root || entry?.spawnedCwd || own?.cwd || defaults?.cwd || workspace);
  if ((own?.sandbox?.mode ?? defaults?.sandbox?.mode ?? "off") === "off") return { cwd };
  const docker = [own, defaults].map((agent) => agent?.sandbox?.docker);
  const workdir = docker[0]?.workdir ?? docker[1]?.workdir ?? "/workspace";
  return { cwd, binds: [`${workspace}:${workdir}`, ...docker.flatMap((settings) => settings?.binds ?? [])] };
}

/** The key of the one session that a reference means, if there is one.
 * @param {Api} api @param {Caller} caller @param {Reference} reference @returns {Promise<string | undefined>} */
export async function findSession(api, caller, { key, label, agent, job }) {
  if (job) return findSessionOfJob(api, caller, job);
  const config = api.runtime.config.current();
  const agentId = agent?.toLowerCase() ?? caller.agentId ?? DEFAULT_AGENT;
  const mainKey = config.session?.mainKey ?? "main";
  if (key === "current") return caller.sessionKey;
  if (key === "main" || !(key || label)) return `agent:${agentId}:${mainKey}`;

  const agents = agent ? [agentId] : new Set([agentId, ...Object.keys(config.agents?.entries ?? {})]);
  const spellings = key ? [key, `agent:${agentId}:${key}`].map((spelling) => spelling.toLowerCase()) : [];
  const [found, another] = [...agents]
    .flatMap((agentId) => api.runtime.agent.session.listSessionEntries({ agentId }))
    .filter(({ sessionKey, entry }) =>
      key ? spellings.includes(sessionKey.toLowerCase()) || entry.sessionId === key : entry.label === label,
    );
  if (found) return another ? undefined : found.sessionKey;
  // A session that has not run yet can still be bound.
  const unused = spellings.find(agentIn);
  return unused?.replace(/^(agent:[^:]+:)main$/, `$1${mainKey}`);
}

/** @param {Api} api @param {Caller} caller @param {string} id */
async function findSessionOfJob(api, caller, id) {
  const { sessionTarget, sessionKey, agentId: agent } = (await findJob(api, id)) ?? {};
  if (sessionTarget === "main") return findSession(api, caller, { key: sessionKey, agent });
  const named = sessionTarget?.match(/^session:(.+)/)?.[1];
  return named ? findSession(api, caller, { key: named, agent }) : `agent:${agent ?? DEFAULT_AGENT}:cron:${id}`;
}
