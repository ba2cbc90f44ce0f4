// Waiting on conditions. The limit is there only to turn a hang into a failure.

import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = Number(process.env.LANE_GUARD_PATIENCE_SECONDS ?? 300) * 1000;

export async function within(promise, what) {
  const { promise: late, reject } = Promise.withResolvers();
  const timer = setTimeout(() => reject(new Error(`gave up waiting for ${what}`)), PATIENCE_MS);
  try {
    return await Promise.race([promise, late]);
  } finally {
    clearTimeout(timer);
  }
}

export async function until(condition, what) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(200)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}
