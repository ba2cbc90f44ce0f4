// The `airlock_run` tool.

import { Installation } from "./installation.js";

/** @import { Api, Params, Tool } from "./types.js" */
/** @typedef {{ status: string, message: string, exit_code?: number, stdout?: string, stderr?: string,
 *   receipt_id?: string | null }} Outcome */

/** @param {Api} api @param {Params} params @param {AbortSignal} [signal] @returns {Promise<Outcome>} */
async function runAtGate(api, { command, input, gate }, signal) {
  const options = [...(gate ? [`--gate=${gate}`] : []), ...(input ? ["--input=-"] : [])];
  try {
    const args = ["airlock", "--format=json", "run", ...options, "--", String(command)];
    const { stdout, stderr } = await Installation.of(api).run(args, { input: String(input ?? ""), signal });
    return stdout ? JSON.parse(stdout) : { status: "BLOCKED", message: stderr.trim() };
  } catch (cause) {
    return { status: "BLOCKED", message: `the Airlock client failed: ${cause}` };
  }
}

/** @param {Outcome} outcome */
function describe({ status, message, exit_code, stdout, stderr, receipt_id }) {
  const lines = [
    `${status}: ${message}`,
    receipt_id && `receipt: ${receipt_id}`,
    status === "BLOCKED" ? "Do not run the command locally instead." : `exit code: ${exit_code}`,
    stdout && `stdout:\n${stdout}`,
    stderr && `stderr:\n${stderr}`,
  ];
  return lines.filter(Boolean).join("\n");
}

/** @param {Api} api @returns {Tool} */
export function airlockTool(api) {
  return {
    name: "airlock_run",
    label: "Airlock",
    description:
      "Runs a command in a disposable remote sandbox and verifies its signed receipt. The sandbox has none of this " +
      "machine's files and no network. The result starts with VERIFIED, ALLOWED (not verified) or BLOCKED.",
    catalogMode: "direct-only",
    parameters: {
      type: "object",
      properties: {
        command: { type: "string", description: "The script to run" },
        input: { type: "string", description: "Text for the script to read from /work/input/input.txt" },
        gate: { type: "string", description: "The gate's name, if the policy has several" },
      },
      required: ["command"],
    },
    async execute(_callId, params, signal) {
      const outcome = await runAtGate(api, params, signal);
      // OpenClaw gives `details.status` a meaning of its own.
      return { content: [{ type: "text", text: describe(outcome) }], details: { airlock: outcome } };
    },
  };
}
