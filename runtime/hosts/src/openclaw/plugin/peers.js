// Tells whether the other end of a connection is a process inside the fence.
//
// Every fence lowers its processes' hard limit on file locks, which they cannot raise again. A client can hide its
// socket, but cannot have an unmarked process hold it, so one that is not found is not taken to be outside.

import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readFileSync, readlinkSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";

/** @import { Socket } from "node:net" */
/** @import { Peer } from "./types.js" */

const UNLIMITED = 1n << 64n;
const ESTABLISHED = "01";
/** The kernel can skip a line of its table while others change. */
const TABLE_READS = 3;

/** `undefined` if the process has ended, or is not ours to look into.
 * @template T @param {() => T} look @returns {T | undefined} */
function attempt(look) {
  try {
    return look();
  } catch {
    return undefined;
  }
}

/** @param {string} pid */
function lockLimit(pid) {
  const limit = attempt(() => /^Max file locks +\S+ +(\S+)/m.exec(readFileSync(`/proc/${pid}/limits`, "utf8"))?.[1]);
  return limit === undefined ? undefined : limit === "unlimited" ? UNLIMITED : BigInt(limit);
}

/** `undefined` if its descriptors are hidden from us. @param {string} pid @param {string[]} sockets */
async function holds(pid, sockets) {
  const descriptors = await readdir(`/proc/${pid}/fd`).catch(() => undefined);
  return descriptors?.some((number) =>
    sockets.includes(attempt(() => readlinkSync(`/proc/${pid}/fd/${number}`)) ?? ""),
  );
}

/** This machine's TCP sockets. */
async function connections() {
  const withoutIpv6 = (/** @type {NodeJS.ErrnoException} */ cause) =>
    cause.code === "ENOENT" ? "" : Promise.reject(cause);
  const tables = await Promise.all([
    readFile("/proc/net/tcp", "utf8"),
    readFile("/proc/net/tcp6", "utf8").catch(withoutIpv6),
  ]);
  const port = (address = "") => Number.parseInt(address.slice(-4), 16);
  return tables.flatMap((table) =>
    table.split("\n").map((line) => {
      const [, from, to, state, , , , user, , inode] = line.trim().split(/ +/);
      return { from: port(from), to: port(to), state, user: Number(user), inode };
    }),
  );
}

/** Node's list of interfaces leaves out those that are down, whose addresses a client can still use.
 * @param {string} address */
async function isLocal(address) {
  const plain = address.replace(/^::ffff:/, "");
  const probe = createSocket(plain.includes(":") ? "udp6" : "udp4");
  try {
    await once(probe.bind(0, plain), "listening");
    return true;
  } catch (cause) {
    return /** @type {NodeJS.ErrnoException} */ (cause).code !== "EADDRNOTAVAIL";
  } finally {
    probe.close();
  }
}

/** The peer's sockets on this machine. None if it is elsewhere, and `undefined` if it has let go.
 * @param {Socket} socket */
async function otherEnds({ localPort, remotePort }) {
  for (let read = 0; read < TABLE_READS; read++) {
    const all = await connections();
    const theirs = all.filter(({ from, to }) => from === remotePort && to === localPort);
    if (theirs.length > 0) return theirs.some(({ inode }) => inode === "0") ? undefined : theirs;
    if (!all.some(({ from, to, state }) => from === localPort && to === remotePort && state === ESTABLISHED)) return;
  }
  return [];
}

/** A session of this user's ssh server, which forwards the owner's connections and cannot be looked into.
 * @param {string} pid */
function isTunnel(pid) {
  const status = attempt(() => readFileSync(`/proc/${pid}/status`, "utf8")) ?? "";
  return /^Name:\t(sshd|dropbear)/.test(status) && status.includes(`\nUid:\t${process.getuid?.()}\t`);
}

/** @param {Socket} socket @returns {Promise<Peer>} */
export async function findPeer(socket) {
  if (process.platform !== "linux") return "outside";
  if (socket.remoteAddress === undefined) return "inside";
  if (!(await isLocal(socket.remoteAddress))) return "outside";
  const [ownLimit, user] = [lockLimit("self") ?? UNLIMITED, process.getuid?.()];
  // The processes come first: one that ends before it is listed has closed its socket by the time that is.
  const pids = (await readdir("/proc")).filter((name) => /^\d+$/.test(name));
  const { marked = [], others = [] } = Object.groupBy(pids, (pid) =>
    (lockLimit(pid) ?? 0n) < ownLimit ? "marked" : "others",
  );
  const ends = await otherEnds(socket);
  if (!ends) return "inside";
  // Inside the fence only root can become another user.
  const sockets = ends.filter((end) => user === 0 || end.user === user).map(({ inode }) => `socket:[${inode}]`);
  if (sockets.length === 0) return "outside";
  for (const pid of marked) if (await holds(pid, sockets)) return "inside";
  let mayBeTunnelled = false;
  for (const pid of others) {
    const isHolder = await holds(pid, sockets);
    if (isHolder) return "outside";
    mayBeTunnelled ||= isHolder === undefined && isTunnel(pid);
  }
  return marked.length > 0 && !mayBeTunnelled ? "hidden" : "outside";
}
