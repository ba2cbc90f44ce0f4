// The part of OpenCode's plugin interface that we use.

export interface Config {
  shell?: string;
  mcp?: Record<string, unknown>;
}

export interface Project {
  directory: string;
  client: {
    session: { get(options: { path: { id: string }; throwOnError: true }): Promise<{ data: { parentID?: string } }> };
    tui: { showToast(options: { body: { message: string; variant: "warning"; duration: number } }): Promise<unknown> };
  };
}

export interface Hooks {
  config(config: Config): Promise<void>;
  /** Throwing refuses the call. */
  "tool.execute.before"(
    call: { tool: string; sessionID: string; callID: string },
    given: { args: unknown },
  ): Promise<void>;
  "shell.env"(call: { sessionID?: string; callID?: string }, output: { env: Record<string, string> }): Promise<void>;
}
