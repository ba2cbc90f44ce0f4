// A model on loopback that says what the test tells it to, one tool call at a time.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { DIALECTS } from "./dialects.js";
import { within } from "./waiting.js";

/** The model's side of one agent turn. The host's request is held open until the test makes the next call. */
class Turn {
  #request = Promise.withResolvers();
  #awaitedCall;
  #hasBegun = false;

  constructor(marker = `TURN${crypto.randomUUID().replaceAll("-", "")}`) {
    this.marker = marker;
  }

  /** Makes the host run a tool, and gives the result as the model sees it. */
  async call(name, input) {
    const { reply } = await this.begun();
    this.#request = Promise.withResolvers();
    this.#awaitedCall = `call${crypto.randomUUID().replaceAll("-", "").slice(0, 20)}`;
    reply({ id: this.#awaitedCall, name, input });
    return (await within(this.#request.promise, `the result of ${name} ${JSON.stringify(input)}`)).result;
  }

  begun() {
    return within(this.#request.promise, "the host to ask the model");
  }

  async end() {
    (await this.begun()).reply();
  }

  /** For when the host is gone, so that the test need not wait to learn of it. */
  abort(cause) {
    this.#request.promise.catch(() => {});
    this.#request.reject(cause);
  }

  takeResult(results, reply) {
    const found = this.#awaitedCall && results.find(([id]) => id?.includes(this.#awaitedCall));
    if (!found) return false;
    this.#awaitedCall = undefined;
    this.#request.resolve({ reply, result: found[1] });
    return true;
  }

  takePrompt(prompt, reply) {
    if (this.#hasBegun || !prompt.includes(this.marker)) return false;
    this.#hasBegun = true;
    this.#request.resolve({ reply, prompt });
    return true;
  }
}

export class Model {
  #turns = [];
  #server = createServer((request, response) => this.#answer(request, response));
  lastRequest = "";

  static async start() {
    const model = new Model();
    await once(model.#server.listen(0, "127.0.0.1"), "listening");
    model.url = `http://127.0.0.1:${model.#server.address().port}`;
    return model;
  }

  /** The next agent whose prompt holds the new turn's marker is played by it. */
  turn(marker) {
    this.#turns.push(new Turn(marker));
    return this.#turns.at(-1);
  }

  stop() {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #answer(request, response) {
    const dialect = DIALECTS.find(({ path }) => path.test(request.url));
    const received = await text(request).catch(() => "");
    if (!dialect || !received) return response.writeHead(404).end();
    const body = JSON.parse(received);
    const reply = (call) => response.writeHead(200, { "content-type": "text/event-stream" }).end(dialect.reply(call));
    // Hosts also ask for titles and summaries, without offering tools.
    if (!received.includes('"tools":[{')) return reply();
    this.lastRequest = received;
    const [results, prompt] = [dialect.results(body), dialect.prompt(body)];
    const isPlayed =
      this.#turns.some((turn) => turn.takeResult(results, reply)) ||
      this.#turns.some((turn) => turn.takePrompt(prompt, reply));
    if (!isPlayed) reply();
  }
}
