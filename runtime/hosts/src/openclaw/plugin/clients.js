// Puts each request from a client inside the fence to the hook. Such a client can read the gateway's token, and the
// gateway would take it for the operator. OpenClaw has no hook for requests, so they are held at Node's own events.

import { subscribe } from "node:diagnostics_channel";
import { findPeer } from "./peers.js";

/** @import { EventEmitter } from "node:events" */
/** @import { Server, Socket } from "node:net" */
/** @import { Hook } from "./hook.js" */
/** @import { Peer, WebSocketServerSide } from "./types.js" */

const REQUESTS = new Set(["request", "checkContinue", "checkExpectation"]);

/** Lets `take` have an emitter's events first. It passes one on, at once or later, by calling `deliver`.
 * @param {EventEmitter} emitter
 * @param {(event: string | symbol, values: any[], deliver: () => boolean) => unknown} take */
function intercept(emitter, take) {
  const emit = emitter.emit.bind(emitter);
  emitter.emit = (event, ...values) => Boolean(take(event, values, () => emit(event, ...values)));
}

export class Clients {
  /** @type {WeakSet<EventEmitter>} */
  #servers = new WeakSet();
  /** @type {WeakMap<Socket, Promise<Peer>>} */
  #peers = new WeakMap();
  #hook;

  /** It goes on watching if the plugin is disabled. @param {Hook} hook */
  constructor(hook) {
    this.#hook = hook;
    // With no listener, this signal makes Node open its debugger to any local process.
    process.on("SIGUSR1", () => {});
    subscribe("net.server.socket", (message) => {
      this.#watch(/** @type {{ socket: { server: Server } }} */ (message).socket.server);
    });
  }

  /** @param {Server} server */
  #watch(server) {
    // The proxy that adds secrets to commands' requests is there for them to use.
    const isProxy = server.listenerCount("connect") > 0 && server.listenerCount("checkContinue") === 0;
    const isOnUnixSocket = typeof server.address() === "string";
    if (this.#servers.has(server) || isProxy || isOnUnixSocket) return;
    this.#servers.add(server);
    intercept(server, (event, [request, reply], deliver) => {
      if (event === "upgrade") return this.#upgrade(reply, deliver);
      const mayChange = REQUESTS.has(String(event)) && request.method !== "GET" && request.method !== "HEAD";
      return mayChange ? this.#request(request, reply, deliver) : deliver();
    });
  }

  /** @param {Socket} socket */
  #peerOf(socket) {
    const answer = this.#peers.get(socket) ?? findPeer(socket).catch(() => /** @type {Peer} */ ("hidden"));
    this.#peers.set(socket, answer);
    return answer;
  }

  /** The reason to refuse, if there is one. @param {Peer} peer @param {string} method */
  async #objection(peer, method) {
    if (peer === "outside") return undefined;
    const answer = await this.#hook.ask({ event: `${peer}-client`, tool: method }).catch(() => undefined);
    if (answer?.decision === "allow") return undefined;
    return answer?.decision === "deny" ? answer.reason : "lane-guard could not judge this request, so it is refused.";
  }

  /** @param {import("node:http").IncomingMessage} request @param {import("node:http").ServerResponse} response
   * @param {() => void} deliver */
  async #request(request, response, deliver) {
    const reason = await this.#objection(await this.#peerOf(request.socket), `HTTP ${request.method}`);
    if (reason) response.writeHead(403, { connection: "close" }).end(`${reason}\n`);
    else deliver();
  }

  /** @param {Socket} socket @param {() => void} deliver */
  async #upgrade(socket, deliver) {
    // Until the gateway has the socket, an error on it would end the process.
    socket.on("error", () => {});
    const peer = await this.#peerOf(socket);
    if (peer !== "outside") {
      let isFiltered = false;
      intercept(socket, (event, _values, deliver) => {
        if (event !== "data" || isFiltered) return deliver();
        // By the first message, the `ws` package has left its object on the socket.
        const key = Object.getOwnPropertySymbols(socket).find(({ description }) => description === "websocket");
        if (!key) return socket.destroy();
        this.#filter(peer, Reflect.get(socket, key));
        isFiltered = true;
        return deliver();
      });
    }
    deliver();
  }

  /** @param {WebSocketServerSide} client @param {Peer} peer */
  #filter(peer, client) {
    let earlier = Promise.resolve();
    intercept(client, (event, [data], deliver) => {
      if (event !== "message") return deliver();
      const judge = async () => {
        const { id, method } = JSON.parse(String(data));
        const message = await this.#objection(peer, typeof method === "string" ? method : "");
        if (message) client.send(JSON.stringify({ type: "res", id, ok: false, error: { code: "FORBIDDEN", message } }));
        else deliver();
      };
      earlier = earlier.then(judge).catch(() => client.terminate());
      return true;
    });
  }
}
