// lane-guard's OpenClaw plugin. It carries messages to the programs in `bin/`, which hold the policy.

import { airlockTool } from "./airlock.js";
import { airlockCommand, laneCommand } from "./chat.js";
import { judge, noteProcess, prepareExec } from "./gate.js";
import { Installation } from "./installation.js";

/** @import { Api } from "./types.js" */

/** The last handler has the last word on a call's parameters and a command's environment. */
const LAST = { priority: Number.MIN_SAFE_INTEGER };
const WARNING_INTERVAL_MS = 15 * 60_000;

/** For `lane-guard doctor`: is the plugin loaded, with a hook that can use its table? @param {Api} api */
function registerProbe(api) {
  api.registerHttpRoute({
    path: "/lane-guard/probe",
    auth: "plugin",
    async handler(_request, response) {
      const answer = await Installation.of(api)
        .hook.ask({ event: "probe" })
        .catch(() => undefined);
      response.end(`lane-guard: ${answer?.decision === "allow" ? "guarding" : "faulty"}\n`);
      return true;
    },
  });
}

/** A gateway can run for months, so what `status` warns of, such as an upgrade, goes to its log. @param {Api} api */
function registerWarnings(api) {
  /** @type {NodeJS.Timeout | undefined} */
  let timer;
  const check = () =>
    void Installation.of(api)
      .run(["status"])
      .then(({ stderr }) => stderr && api.logger.warn(stderr.trim()))
      .catch(() => {});
  api.registerService({
    id: "lane-guard-warnings",
    start() {
      check();
      clearInterval(timer);
      timer = setInterval(check, WARNING_INTERVAL_MS).unref();
    },
    stop: () => clearInterval(timer),
  });
}

/** @type {((api: Api) => void)[]} */
const PARTS = [
  (api) => api.on("before_tool_call", (call, caller) => judge(api, call, caller), LAST),
  (api) => api.on("resolve_exec_env", (event, caller) => prepareExec(api, event, caller), LAST),
  (api) =>
    api.registerService({
      id: "lane-guard",
      start: ({ getCron }) => Installation.of(api).start(getCron),
      stop: () => Installation.of(api).stop(),
    }),
  (api) =>
    api.registerAgentToolResultMiddleware((event) => noteProcess(api, event), {
      runtimes: ["openclaw"],
      matcher: ["exec", "process"],
    }),
  (api) => api.registerTool(() => airlockTool(api), { name: "airlock_run" }),
  (api) => api.registerCommand(laneCommand(api)),
  (api) => api.registerCommand(airlockCommand(api)),
  registerProbe,
  registerWarnings,
  // It watches the gateway's clients from the moment that it exists.
  Installation.of,
];

export default {
  id: "lane-guard",
  /** Agent turns and chat commands use different instances, so each registers everything. @param {Api} api */
  register(api) {
    for (const part of PARTS) {
      // If `register` throws, OpenClaw drops the gate too and runs unguarded.
      try {
        part(api);
      } catch (cause) {
        api.logger?.error(`a part of lane-guard did not load: ${cause}`);
      }
    }
  },
};
