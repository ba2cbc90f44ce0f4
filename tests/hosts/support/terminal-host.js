// The set-up that Claude Code, Codex and Gemini CLI share: one process a session.

import { after, before } from "node:test";
import { Model } from "./model.js";
import { World } from "./world.js";

/** `configure(world, model)` writes the user's settings, `start(world, model, prompt, options)` starts the host,
 * and `agent(turn, model)` gives the host's tools their common names. */
export function terminalHost({ name, settings, configure, start, agent }) {
  const host = {
    settings,
    hook: `home/.local/lib/lane-guard/${name}/bin/lane-guard-hook`,
    async open(options) {
      const turn = host.model.turn();
      const process = start(host.world, host.model, turn.marker, options);
      process.ended.then((cause) => turn.abort(cause));
      return { ...agent(turn, host.model), turn, stop: () => process.stop() };
    },
    async withAgent(work, options) {
      const other = await host.open(options);
      try {
        return await work(other);
      } finally {
        await other.stop();
      }
    },
  };
  before(async () => {
    host.world = new World();
    host.model = await Model.start();
    configure(host.world, host.model);
    host.world.writePolicy();
    host.world.guard("install", name);
    host.agent = await host.open();
  });
  after(async () => {
    await host.agent?.stop();
    host.model.stop();
    host.world.remove();
  });
  return host;
}

/** Plays a subagent while its parent waits for the call that `start(marker)` makes. */
export async function playSubagent(model, start, work) {
  const turn = model.turn();
  const started = start(turn.marker);
  try {
    await work(turn);
  } finally {
    await turn.end();
    await started;
  }
}
