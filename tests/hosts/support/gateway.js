// A real OpenClaw gateway on loopback, and clients of it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { after, before } from "node:test";
import { Model } from "./model.js";
import { installForUser, playSubagent } from "./terminal-host.js";
import { until, within } from "./waiting.js";
import { hostFile, World } from "./world.js";

const TOKEN = "a-token-for-tests";
export const CONFIG = "home/.openclaw/openclaw.json";

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

class Client {
  #received = [];
  #listeners = new Set();

  static async connect(port, isOwner) {
    const client = new Client();
    client.socket = new WebSocket(`ws://127.0.0.1:${port}`);
    client.socket.onmessage = ({ data }) => {
      client.#received.push(JSON.parse(data));
      for (const listener of client.#listeners) listener();
    };
    await client.event("connect.challenge");
    await client.request("connect", {
      minProtocol: 4,
      maxProtocol: 4,
      role: "operator",
      scopes: ["operator.read", "operator.write", ...(isOwner ? ["operator.admin", "operator.approvals"] : [])],
      caps: isOwner ? ["approvals"] : [],
      auth: { token: TOKEN },
      client: { id: "gateway-client", mode: "backend", version: "0", platform: "linux" },
    });
    return client;
  }

  /** Takes the first message that `wanted` accepts, whether it has come or is yet to. */
  #take(wanted, what) {
    const { promise, resolve } = Promise.withResolvers();
    const look = () => {
      const index = this.#received.findIndex(wanted);
      if (index >= 0) resolve(this.#received.splice(index, 1)[0]);
    };
    this.#listeners.add(look);
    look();
    return within(promise, what).finally(() => this.#listeners.delete(look));
  }

  async event(name, wanted = () => true) {
    return (await this.#take(({ event, payload }) => event === name && wanted(payload), name)).payload;
  }

  async request(method, params) {
    const id = crypto.randomUUID();
    this.socket.send(JSON.stringify({ type: "req", id, method, params }));
    const { ok, payload, error } = await this.#take((message) => message.id === id, method);
    assert(ok, `${method}: ${JSON.stringify(error)}`);
    return payload;
  }

  /** Sends a chat message, and gives the text that ends the turn. */
  async say(sessionKey, message) {
    const { runId } = await this.request("chat.send", { sessionKey, message, idempotencyKey: crypto.randomUUID() });
    const last = await this.event("chat", (event) => event.runId === runId && /final|error|aborted/.test(event.state));
    return last.errorMessage ?? last.message?.content.map((part) => part.text).join("") ?? "";
  }
}

function agent(model, call) {
  return {
    call,
    write: (path) => call("write", { path, content: "x" }),
    edit: (path, oldText, newText) => call("edit", { path, edits: [{ oldText, newText }] }),
    patch: (input) => call("apply_patch", { input }),
    shell: (command) => call("exec", { command, yieldMs: 120_000 }),
    read: (path) => call("read", { path }),
    delegate: (work, options) =>
      playSubagent(
        model,
        async (task) => assert.match(await call("sessions_spawn", { task, ...options }), /accepted/),
        (turn) => work(agentOfTurn(model, turn)),
      ),
  };
}

/** The gateway drops a call if a message arrives just then, as a finished subagent's report does. */
async function callUntilRun(turn, name, input) {
  const result = await turn.call(name, input);
  return result.startsWith("Skipped to process an incoming message") ? callUntilRun(turn, name, input) : result;
}

export const agentOfTurn = (model, turn) => agent(model, (name, input) => callUntilRun(turn, name, input));

class Gateway {
  #sessions = 0;

  /** Writes the owner's settings, which do not yet mention lane-guard. */
  static async configure(world, model, more) {
    const gateway = Object.assign(new Gateway(), { world, model, port: await freePort() });
    const scripted = { id: "scripted", name: "scripted", contextWindow: 1_000_000, maxTokens: 4096 };
    const mock = { baseUrl: `${model.url}/v1`, apiKey: "unused", api: "openai-completions", models: [scripted] };
    const auth = { mode: "token", token: TOKEN };
    world.write(CONFIG, {
      gateway: { mode: "local", bind: "loopback", port: gateway.port, auth, controlUi: { enabled: false } },
      update: { checkOnStart: false, auto: { enabled: false } },
      telemetry: { enabled: false },
      discovery: { mdns: { mode: "off" } },
      browser: { enabled: false },
      logging: { file: world.path("tmp/openclaw.log") },
      models: { mode: "replace", catalogRefresh: { enabled: false }, providers: { mock } },
      agents: {
        defaults: {
          workspace: world.path("work"),
          skipBootstrap: true,
          model: { primary: "mock/scripted" },
          heartbeat: { every: "0m" },
          subagents: { maxSpawnDepth: 3 },
        },
      },
      mcp: { servers: { files: world.filesServer } },
      plugins: { allow: ["lane-guard"], slots: { memory: "none" } },
      ...more,
    });
    return gateway;
  }

  async start(env) {
    this.process = this.world.start("node", [hostFile("openclaw/openclaw.mjs"), "gateway", "run"], {
      OPENCLAW_NO_RESPAWN: "1",
      OPENCLAW_NO_AUTO_UPDATE: "1",
      OPENCLAW_DISABLE_BONJOUR: "1",
      OPENCLAW_SKIP_CHANNELS: "1",
      ...env,
    });
    await until(async () => {
      if (this.process.hasEnded) throw await this.process.ended;
      return (await fetch(`http://127.0.0.1:${this.port}/readyz`).catch(() => undefined))?.ok;
    }, "the gateway");
    [this.owner, this.guest] = [await Client.connect(this.port, true), await Client.connect(this.port, false)];
  }

  /** A new session, in which each tool call is a turn of its own. */
  session(client = this.owner) {
    const key = `agent:main:test${this.#sessions++}`;
    const call = async (name, input) => {
      const turn = this.model.turn();
      const said = client.say(key, turn.marker);
      const result = await callUntilRun(turn, name, input);
      await turn.end();
      await said;
      return result;
    };
    return { ...agent(this.model, call), key, say: (message) => client.say(key, message) };
  }

  /** Signals the gateway's own hook processes, and not the fences of its streams, which have the same name. */
  signalHook(signal) {
    const hooks = this.world.run("pgrep", ["-P", this.process.pid, "-f", "hook --host"]).stdout.match(/\d+/g);
    for (const pid of hooks ?? []) process.kill(Number(pid), signal);
    return hooks?.length ?? 0;
  }

  async stop() {
    for (const client of [this.owner, this.guest]) client?.socket.close();
    await this.process?.stop();
  }
}

/** One gateway for the suite that calls this. `install(world)` puts lane-guard in it, and gives the plugin's folder. */
export function gatewayHost({ config, install = (world) => installForUser(world, "openclaw") }) {
  const host = {
    settings: CONFIG,
    withAgent: (work) => work(host.gateway.session()),
    guest: () => host.gateway.session(host.gateway.guest),
    killHook: () => host.gateway.signalHook("SIGKILL"),
  };
  before(async () => {
    host.world = new World();
    host.model = await Model.start();
    host.gateway = await Gateway.configure(
      host.world,
      host.model,
      config instanceof Function ? config(host.world) : config,
    );
    host.hook = `${install(host.world)}/bin/lane-guard-hook`;
    await host.gateway.start();
    host.agent = host.gateway.session();
  });
  after(async () => {
    await host.gateway.stop();
    host.model.stop();
    host.world.remove();
  });
  return host;
}
