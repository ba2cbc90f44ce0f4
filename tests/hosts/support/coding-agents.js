// How Claude Code, Codex, Gemini CLI and OpenCode are set up and started, and what their tools are called.

import { playSubagent } from "./terminal-host.js";

const claudeAgent = (turn, model) => ({
  write: (file_path) => turn.call("Write", { file_path, content: "x" }),
  edit: (file_path, old_string, new_string) => turn.call("Edit", { file_path, old_string, new_string }),
  shell: (command) => turn.call("Bash", { command }),
  read: (file_path) => turn.call("Read", { file_path }),
  delegate: (work) =>
    playSubagent(
      model,
      (prompt) => turn.call("Agent", { prompt, description: "help", subagent_type: "general-purpose" }),
      (subagent) => work(claudeAgent(subagent, model)),
    ),
});

export const CLAUDE = {
  name: "claude",
  settings: "home/.claude/settings.json",
  agent: claudeAgent,
  configure(world) {
    const deny = ["Bash(mkfifo:*)", "Bash(sudo touch denied)"];
    world.write(CLAUDE.settings, { permissions: { allow: ["Read"], deny } });
  },
  start(
    world,
    model,
    prompt,
    { allowed = "Bash,Write,Edit,Agent,Monitor,Skill,mcp__files", hasHuman, typed, added } = {},
  ) {
    const servers = JSON.stringify({ mcpServers: { files: world.filesServer } });
    const options = ["--permission-mode", "manual", "--allowed-tools", allowed, "--mcp-config", servers];
    if (hasHuman) options.push("--permission-prompt-tool", "mcp__files__approve");
    if (added) options.push("--add-dir", ...added);
    return world.start("claude", ["-p", typed ? `${typed} ${prompt}` : prompt, ...options], {
      PATH: `${world.path("bin")}:${world.env.PATH}`,
      ANTHROPIC_BASE_URL: model.url,
      ANTHROPIC_API_KEY: "dummy",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_TMPDIR: world.path("tmp"),
      DISABLE_AUTOUPDATER: "1",
    });
  },
};

export const adding = (path) => `*** Begin Patch\n*** Add File: ${path}\n+x\n*** End Patch\n`;

const codexAgent = (turn, model) => ({
  write: (path) => turn.call("apply_patch", adding(path)),
  patch: (text) => turn.call("apply_patch", text),
  shell: (cmd) => turn.call("exec_command", { cmd, login: false, yield_time_ms: 30_000 }),
  read: (path) => codexAgent(turn).shell(`cat ${path}`),
  delegate: (work) =>
    playSubagent(
      model,
      (message) => turn.call("collaboration/spawn_agent", { message, task_name: "helper", fork_turns: "none" }),
      (subagent) => work(codexAgent(subagent, model)),
    ),
});

const codexConfig = (world, model) => `# The owner's own settings
model = "gpt-5.5"
model_provider = "mock"
check_for_update_on_startup = false
analytics = { enabled = false }
features = { plugins = false, apps = false, daemon_auto_start = false, multi_agent_v2 = true }
[model_providers.mock]
name = "mock"
base_url = "${model.url}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
[projects."${world.path("work")}"]
trust_level = "trusted"
[mcp_servers.files]
command = "${world.filesServer.command}"
args = ${JSON.stringify(world.filesServer.args)}
required = true
default_tools_approval_mode = "approve"
`;

export const CODEX = {
  name: "codex",
  settings: "home/.codex/config.toml",
  agent: codexAgent,
  configure(world, model) {
    world.write(CODEX.settings, codexConfig(world, model));
    world.write("home/.codex/rules/own.rules", 'prefix_rule(pattern = ["mkfifo"], decision = "forbidden")\n');
  },
  // Without --dangerously-bypass-hook-trust: `install` must leave the hook trusted.
  start: (world, _model, prompt, { sandbox = ["-s", "danger-full-access"] } = {}) =>
    world.start("codex", ["exec", ...sandbox, prompt], { MOCK_KEY: "dummy" }),
};

const geminiAgent = (turn, model) => ({
  write: (file_path) => turn.call("write_file", { file_path, content: "x" }),
  edit: (file_path, old_string, new_string) =>
    turn.call("replace", { file_path, old_string, new_string, instruction: "edit" }),
  shell: (command) => turn.call("run_shell_command", { command }),
  read: (file_path) => turn.call("read_file", { file_path }),
  delegate: (work) =>
    playSubagent(
      model,
      (prompt) => turn.call("invoke_agent", { agent_name: "generalist", prompt }),
      (subagent) => work(geminiAgent(subagent, model)),
    ),
});

export const GEMINI = {
  name: "gemini",
  settings: "home/.gemini/settings.json",
  agent: geminiAgent,
  configure(world) {
    world.write(GEMINI.settings, {
      security: { auth: { selectedType: "gemini-api-key" } },
      model: { disableLoopDetection: true },
      privacy: { usageStatisticsEnabled: false },
      telemetry: { enabled: false },
      general: { enableAutoUpdate: false },
      mcpServers: { files: world.filesServer },
    });
    const rule = 'toolName = "run_shell_command"\ncommandPrefix = "mkfifo"\ndecision = "deny"\npriority = 500\n';
    world.write("home/.gemini/policies/own.toml", `[[rule]]\n${rule}`);
  },
  start(world, model, prompt) {
    const options = ["-m", "gemini-2.5-flash", "--approval-mode", "yolo", "--include-directories", world.root];
    return world.start("gemini", [...options, "-p", prompt], {
      GOOGLE_GEMINI_BASE_URL: model.url,
      GEMINI_API_KEY: "dummy",
      GEMINI_CLI_TRUST_WORKSPACE: "true",
    });
  },
};

const opencodeAgent = (turn, model) => ({
  write: (filePath) => turn.call("write", { filePath, content: "x" }),
  edit: (filePath, oldString, newString) => turn.call("edit", { filePath, oldString, newString }),
  shell: (command) => turn.call("bash", { command }),
  read: (filePath) => turn.call("read", { filePath }),
  delegate: (work) =>
    playSubagent(
      model,
      (prompt) => turn.call("task", { prompt, description: "help", subagent_type: "general" }),
      (subagent) => work(opencodeAgent(subagent, model)),
    ),
});

export const OPENCODE = {
  name: "opencode",
  settings: "home/.config/opencode/opencode.json",
  agent: opencodeAgent,
  configure(world, model) {
    const options = { baseURL: `${model.url}/v1`, apiKey: "dummy" };
    world.write(OPENCODE.settings, {
      $schema: "https://opencode.ai/config.json",
      provider: { mock: { npm: "@ai-sdk/openai-compatible", options, models: { scripted: {}, "gpt-5": {} } } },
      permission: { external_directory: "allow", doom_loop: "allow", bash: { "*": "allow", "mkfifo *": "deny" } },
      mcp: { my_files: { type: "local", command: [world.filesServer.command, ...world.filesServer.args] } },
    });
  },
  start: (world, _model, prompt, { model = "scripted" } = {}) =>
    world.start("opencode", ["run", "--format", "json", "--model", `mock/${model}`, prompt], {
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      // It fetches the types for plugins from npm at each start.
      npm_config_offline: "true",
    }),
};
