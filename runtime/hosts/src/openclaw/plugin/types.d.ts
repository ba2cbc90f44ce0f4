// The part of OpenClaw's plugin interface that we use, and the messages of `lane-guard-hook --host openclaw`.

import type { EventEmitter } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";

export type Params = Record<string, unknown>;

export interface SessionEntry {
  sessionId?: string;
  label?: string;
  spawnedBy?: string;
  spawnedCwd?: string;
  spawnedWorkspaceDir?: string;
}

export interface AgentConfig {
  cwd?: string;
  sandbox?: { mode?: string; docker?: { workdir?: string; binds?: string[] } };
}

export interface Config {
  agents?: { defaults?: AgentConfig; entries?: Record<string, AgentConfig> };
  hooks?: { internal?: { load?: { extraDirs?: string[] } } };
  plugins?: { load?: { paths?: string[] } };
  session?: { mainKey?: string };
}

export interface Job {
  id: string;
  agentId?: string;
  sessionKey?: string;
  sessionTarget?: string;
  declarationKey?: string;
  owner?: { sessionKey?: string };
}

export interface Scheduler {
  list(options: { includeDisabled: boolean }): Promise<Job[]>;
}

export interface Caller {
  agentId?: string;
  sessionKey?: string;
  requester?: { senderIsOwner?: boolean };
}

export interface ToolCall {
  toolName: string;
  params: Params;
  toolKind?: string;
  derivedPaths?: string[];
}

export interface Ruling {
  params?: Params;
  block?: true;
  blockReason?: string;
  requireApproval?: {
    title: string;
    description: string;
    severity: "warning";
    allowedDecisions: string[];
    onResolution(decision: string): void;
  };
}

export interface ToolResult {
  content: { type: string; text?: string }[];
  details?: Params;
}

export interface ToolResultEvent {
  result: ToolResult;
}

export interface Tool {
  name: string;
  label: string;
  description: string;
  catalogMode: "direct-only";
  parameters: object;
  execute(callId: string, params: Params, signal?: AbortSignal): Promise<ToolResult>;
}

export interface ChatCommand {
  name: string;
  description: string;
  acceptsArgs: true;
  requiredScopes: string[];
  handler(context: Caller & { args?: string }): Promise<{ text: string }>;
}

/** The gateway's end of a connection, from the `ws` package. */
export interface WebSocketServerSide extends EventEmitter {
  send(text: string): void;
  terminate(): void;
}

/** Where a client is, as to the fence. `hidden` if its process was not found while fenced ones are running. */
export type Peer = "inside" | "outside" | "hidden";

type HookOptions = { priority: number };

export interface Api {
  rootDir: string;
  logger: { error(message: string): void; warn(message: string): void };
  runtime: {
    config: { current(): Config };
    state: { resolveStateDir(): string };
    agent: {
      resolveAgentDir(config: Config, agentId: string): string;
      resolveAgentWorkspaceDir(config: Config, agentId: string): string;
      session: {
        getSessionEntry(which: { agentId: string; sessionKey: string }): SessionEntry | undefined;
        listSessionEntries(which: { agentId: string }): { sessionKey: string; entry: SessionEntry }[];
      };
    };
  };
  on(name: "before_tool_call", handler: (call: ToolCall, by: Caller) => Promise<Ruling>, options: HookOptions): void;
  on(
    name: "resolve_exec_env",
    handler: (event: { host: string }, by: Caller) => Promise<Record<string, string>>,
    options: HookOptions,
  ): void;
  registerAgentToolResultMiddleware(
    handler: (event: ToolResultEvent) => Promise<undefined>,
    options: { runtimes: string[]; matcher: string[] },
  ): void;
  registerTool(factory: () => Tool, options: { name: string }): void;
  registerCommand(command: ChatCommand): void;
  registerService(service: {
    id: string;
    start(context: { getCron?: () => Scheduler | undefined }): void;
    stop(): void;
  }): void;
  registerHttpRoute(route: {
    path: string;
    auth: "plugin";
    handler(request: IncomingMessage, response: ServerResponse): Promise<boolean>;
  }): void;
}

/** A session and those it descends from, nearest first. The keys from `scheduledFrom` on lie behind a scheduled job. */
export interface Lineage {
  keys: string[];
  scheduledFrom?: number;
}

/** A session that a call would set to work, as the call names it. */
export interface Reference {
  key?: string;
  label?: string;
  agent?: string;
  job?: string;
}

export type Answer =
  | { decision: "allow"; changes?: Params; env?: Record<string, string> }
  | { decision: "deny"; reason: string }
  | { decision: "ask"; changes?: Params; title: string; reason: string; arms: { lane: string; duration: string }[] }
  | { decision: "look-up"; references: Reference[] };

/** What `lane-guard install` wrote beside the programs. */
export interface Setup {
  table: string;
  bash: string;
  system: boolean;
}
