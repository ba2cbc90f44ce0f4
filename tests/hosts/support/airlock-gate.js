// A real Airlock gate on a free port of loopback.

import { until } from "./waiting.js";

export async function startGate(world) {
  const serve = ["airlock", "serve", "--dir", world.path("gate"), "--listen", "127.0.0.1:0"];
  const gate = world.start(world.path("download/lane-guard"), serve);
  await until(() => gate.hasEnded || world.has("gate/gate.lg"), "the gate to listen");
  if (gate.hasEnded) throw await gate.ended;
  return { rule: world.read("gate/gate.lg"), stop: () => gate.stop() };
}
