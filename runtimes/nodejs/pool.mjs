// The processes that run the handler, one call each at a time, as the server sees them.

import { spawn } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { fileURLToPath } from "node:url";
import { CONCURRENCY, TIMEOUT_MS } from "./settings.mjs";

const MAX_WAITING = 1024;
const IDLE_MS = 60_000;

const sockets = fs.mkdtempSync(path.join(os.tmpdir(), "flatplane-"));
let started = 0;
/** @type {Set<Worker>} */
const workers = new Set();
/** The last is the one to use next, so that sequential calls share state. @type {Worker[]} */
let idle = [];
/** @type {Set<() => void>} */
const waiting = new Set();
let free = CONCURRENCY;

/** @template T @param {() => T} action */
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** Kills a process's group, and those of its descendants that left the group. @param {number} root */
function killTree(root) {
  attempt(() => process.kill(-root, "SIGSTOP"));
  const pids = (attempt(() => fs.readdirSync("/proc")) ?? []).map(Number).filter(Boolean);
  const parents = pids.map((pid) => {
    const stat = attempt(() => fs.readFileSync(`/proc/${pid}/stat`, "latin1")) ?? "";
    return Number(stat.slice(stat.lastIndexOf(")")).split(" ")[2]);
  });
  const doomed = new Set([root]);
  for (const pid of doomed) {
    for (const child of pids.filter((_, i) => parents[i] === pid)) doomed.add(child);
    for (const target of [-pid, pid]) attempt(() => process.kill(target, "SIGKILL"));
  }
}

export class Worker {
  socket = path.join(sockets, String(started++));
  used = 0;
  /** @type {string | undefined} How it ended, once it has. */
  ending;
  #lines;
  #pid;

  constructor() {
    const script = fileURLToPath(new URL("worker.mjs", import.meta.url));
    const child = spawn(process.execPath, [script, this.socket], { detached: true, stdio: ["ignore", 1, 2, "pipe"] });
    this.#pid = child.pid;
    const input = /** @type {import("node:net").Socket | undefined} */ (child.stdio?.[3]);
    this.#lines = input && readline.createInterface({ input })[Symbol.asyncIterator]();
    /** @type {Promise<void>} */
    this.ended = new Promise((resolve) => {
      /** @param {string} how */
      const end = (how) => {
        this.ending = how;
        this.kill();
        resolve();
      };
      child.on("error", (error) => end(error.message));
      child.on("exit", (code, signal) => end(signal ?? `exit status ${code}`));
    });
    workers.add(this);
  }

  /** Its next report: "ready" first, then "ok" or "failed" for each call. Nothing once it has ended. */
  async report() {
    const line = await this.#lines?.next().catch(() => undefined);
    return /** @type {string | undefined} */ (line?.value);
  }

  /** Offers it to the next call. */
  release() {
    this.used = performance.now();
    if (workers.has(this)) idle.push(this);
  }

  kill() {
    if (!workers.delete(this)) return;
    idle = idle.filter((worker) => worker !== this);
    if (this.#pid) killTree(this.#pid);
    fs.rmSync(this.socket, { force: true });
  }
}

export function takeIdle() {
  return idle.pop();
}

/** Waits for the right to use a worker, and says whether it came. @returns {Promise<boolean>} */
export async function acquireSlot() {
  if (free > 0) return Boolean(free--);
  if (waiting.size >= MAX_WAITING) return false;
  return new Promise((resolve) => {
    const wake = (granted = true) => {
      clearTimeout(timer);
      waiting.delete(wake);
      resolve(granted);
    };
    const timer = setTimeout(wake, TIMEOUT_MS, false);
    waiting.add(wake);
  });
}

export function releaseSlot() {
  const [next] = waiting;
  if (next) next();
  else free += 1;
}

setInterval(() => {
  while (idle.length > 1 && performance.now() - idle[0].used > IDLE_MS) idle[0].kill();
}, 5000).unref();

process.on("exit", () => {
  for (const worker of workers) worker.kill();
  fs.rmSync(sockets, { recursive: true, force: true });
});
