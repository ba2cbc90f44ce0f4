// An agent's script that finds the gateway's token in its configuration, and prints the answer to one request.
// Usage: gateway-client.js METHOD PARAMS, where a METHOD that starts with `/` is a path to post to.

import { readFileSync } from "node:fs";
import { homedir } from "node:os";

const [method, params] = process.argv.slice(2);
const { port, auth } = JSON.parse(readFileSync(`${homedir()}/.openclaw/openclaw.json`, "utf8")).gateway;

if (method.startsWith("/")) {
  const headers = { authorization: `Bearer ${auth.token}`, "content-type": "application/json" };
  const response = await fetch(`http://127.0.0.1:${port}${method}`, { method: "POST", headers, body: params });
  console.log(response.status, await response.text());
} else {
  const socket = new WebSocket(`ws://127.0.0.1:${port}`);
  const send = (id, method, params) => socket.send(JSON.stringify({ type: "req", id, method, params }));
  socket.onmessage = ({ data }) => {
    const { event, id } = JSON.parse(data);
    if (event === "connect.challenge") {
      const client = { id: "gateway-client", mode: "backend", version: "0", platform: "linux" };
      const access = { role: "operator", scopes: ["operator.admin"], auth: { token: auth.token } };
      send("hello", "connect", { minProtocol: 4, maxProtocol: 4, client, ...access });
    } else if (id === "hello") {
      send("wanted", method, JSON.parse(params));
    } else if (id === "wanted") {
      console.log(data.slice(0, 500));
      socket.close();
    }
  };
}
