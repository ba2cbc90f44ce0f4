// The set-up that Claude Code, Codex and Gemini CLI share: one process a session.

import { after, before } from "node:test";
import { Model } from "./model.js";
import { World } from "./world.js";

/** Gives the folder that the programs are put in. */
export function installForUser(world, name) {
  world.writePolicy();
  world.guard("install", name);
  return `home/.local/lib/lane-guard/${name}`;
}

/** `configure(world, model)` writes the user's settings, `start(world, model, prompt, options)` starts the host,
 * and `agent(turn, model)` gives the host's tools their common names. */
export function terminalHost(
  { name, settings, configure, start, agent },
  install = (world) => installForUser(world, name),
) {
  const host = {
    settings,
    async open(options) {
      const turn = host.model.turn();
      const process = start(host.world, host.model, turn.marker, options);
      process.ended.then((cause) => turn.abort(cause));
      return { ...agent(turn, host.model), turn, printed: () => process.output, stop: () => process.stop() };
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
    host.hook = `${install(host.world)}/bin/lane-guard-hook`;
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
