// What the gateway knows of sessions: who started whom, where they work, and which one a name means.

import { expandHome, Installation } from "./installation.js";

/** @import { Api, Caller, Job, Lineage, Reference } from "./types.js" */

const DEFAULT_AGENT = "main";

/** @param {string} key */
const agentIn = (key) => /^agent:([^:]+):/.exec(key)?.[1];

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
    lineage.keys.push(key);
    const job = /^(?:agent:[^:]+:)?cron:([^:]+)/.exec(key)?.[1];
    if (job) lineage.scheduledFrom ??= lineage.keys.length;
    key = job ? (await findJob(api, job))?.owner?.sessionKey : entryOf(api, key, agentId)?.spawnedBy;
  }
  return lineage;
}

/** The directory that relative paths start from, and the container that the agent may be given.
 * @param {Api} api @param {Caller} caller */
export function placeOf(api, { sessionKey, agentId = DEFAULT_AGENT }) {
  const config = api.runtime.config.current();
  const [own, defaults] = [config.agents?.entries?.[agentId], config.agents?.defaults];
  const entry = sessionKey ? entryOf(api, sessionKey, agentId) : undefined;
  const workspace = entry?.spawnedWorkspaceDir || api.runtime.agent.resolveAgentWorkspaceDir(config, agentId);
  const cwd = expandHome(entry?.spawnedCwd || own?.cwd || defaults?.cwd || workspace);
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
