// How the OpenClaw plugin tells a client inside the fence, with real sockets and a server of the test's own.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { after, before, describe, it } from "node:test";
import { findPeer } from "../../runtime/hosts/src/openclaw/plugin/peers.js";
import { installForUser } from "./support/terminal-host.js";
import { until } from "./support/waiting.js";
import { needsThrowawaySystem, World } from "./support/world.js";

const IN_TRANSIT = "a, b = socket.socketpair(); socket.send_fds(a, [b'x'], [s.fileno()]); s.close()";
const RESET = "s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0)); s.close()";

describe("the other end of a connection", () => {
  const world = new World();
  const server = createServer({ allowHalfOpen: true, pauseOnConnect: true });
  before(async () => {
    installForUser(world, "openclaw");
    await once(server.listen(0, "127.0.0.1"), "listening");
  });
  after(() => {
    server.close();
    world.remove();
  });

  /** Where a client is found that connects from `source`, and then does `next` with its socket. */
  async function find({ isFenced = true, source = "127.0.0.1", next = "" }) {
    const ready = world.path(`tmp/${crypto.randomUUID()}`);
    const script = `import socket, struct, time
s = socket.create_connection(("127.0.0.1", ${server.address().port}), source_address=("${source}", 0))
${next}
open("${ready}", "w"); time.sleep(600)`;
    world.launcher = isFenced ? [world.path("download/lane-guard"), "run", "--table", world.table, "--"] : [];
    const client = world.start("python3", ["-c", script]);
    const [socket] = await once(server, "connection");
    try {
      await until(() => world.has(ready), "the client");
      return await findPeer(socket);
    } finally {
      socket.destroy();
      await client.stop();
    }
  }

  it("is outside only if an unfenced process holds it", async () => {
    assert.equal(await find({ isFenced: false }), "outside");
    for (const next of ["", "s.close()", RESET]) assert.equal(await find({ next }), "inside", next);
    assert.equal(await find({ next: IN_TRANSIT }), "hidden");
  });

  it("is found behind any of this machine's addresses", needsThrowawaySystem, async () => {
    for (const words of ["link add idle type veth peer name other", "address add 192.0.2.1/24 dev idle"]) {
      assert.equal(world.run("ip", words.split(" ")).status, 0);
    }
    for (const source of ["127.0.0.9", "192.0.2.1"]) assert.equal(await find({ source }), "inside", source);
  });
});
