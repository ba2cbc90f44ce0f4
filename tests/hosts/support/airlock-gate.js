// An Airlock gate behind real TLS on loopback. It runs jobs in a scratch directory, and signs what happened.

import { execFileSync, spawnSync } from "node:child_process";
import { generateKeyPairSync, hash, sign } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";

const sha256 = (data) => hash("sha256", data);
const sorted = (_key, value) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

export async function startGate(world) {
  const [key, cert] = [world.path("gate.key"), world.path("gate.pem")];
  const subject = ["-subj", "/CN=gate", "-addext", "subjectAltName=IP:127.0.0.1"];
  const request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", ...subject, "-keyout", key, "-out", cert];
  execFileSync("openssl", request, { stdio: "ignore" });
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const receipts = new Map();

  function execute({ lang, code, input_text }) {
    const cwd = mkdtempSync(world.path("tmp/job"));
    for (const name of ["input", "out"]) mkdirSync(`${cwd}/${name}`);
    if (input_text) writeFileSync(`${cwd}/input/input.txt`, input_text);
    const { status, stdout, stderr } = spawnSync("sh", ["-c", code.replaceAll("/work/", "./")], {
      cwd,
      encoding: "utf8",
    });
    const artifacts = readdirSync(`${cwd}/out`).map((name) => ({
      name,
      sha256: sha256(readFileSync(`${cwd}/out/${name}`)),
    }));
    const signed = {
      schema_v: 1,
      receipt_v: 1,
      task_id: "arena",
      action_id: "job",
      decision: { action_id: "job", verdict: "allow", rules_fired: [] },
      execution: { exit_code: status, stdout_sha256: sha256(stdout), stderr_sha256: sha256(stderr), artifacts },
    };
    const bytes = Buffer.from(JSON.stringify(signed, sorted));
    const receipt = { ...signed, hash: sha256(bytes), sig_ed25519: sign(null, bytes, privateKey).toString("hex") };
    receipts.set(`/api/receipt/${receipt.hash}`, receipt);
    const execution = { exit_code: status, stdout: gate.alter?.(stdout) ?? stdout, stderr };
    return { action: { id: "job", lang, code }, verdict: "allow", status: "executed", execution, receipt };
  }

  const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, async (request, response) => {
    const answer = request.method === "POST" ? execute(await json(request)) : receipts.get(request.url);
    response.end(JSON.stringify(answer ?? { ok: true, receipts: receipts.size }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const pinned = Buffer.from(publicKey.export({ format: "jwk" }).x, "base64url").toString("hex");
  const gate = {
    rule: `gate sandbox {\n url "https://127.0.0.1:${server.address().port}"\n key "${pinned}"\n ca-file "${cert}"\n}\n`,
    stop: () => server.close().closeAllConnections(),
  };
  return gate;
}
