// Serves a Node.js handler over HTTP, by passing each request to one of a pool of processes.

import http from "node:http";
import net from "node:net";
import { finished } from "node:stream/promises";
import { setTimeout as delay } from "node:timers/promises";
import * as metrics from "./metrics.mjs";
import { acquireSlot, releaseSlot, takeIdle, Worker } from "./pool.mjs";
import { DRAIN, MODULE, PORT, TIMEOUT, TIMEOUT_MS } from "./settings.mjs";

/** @typedef {http.IncomingMessage} Request @typedef {http.ServerResponse} Response */

let draining = false;
let active = 0;
let accepted = -Infinity;

/** @param {Response} response @param {number} status @param {string} [message] */
function writeHead(response, status, message) {
  if (draining) response.setHeader("Connection", "close");
  response.writeHead(status, message);
}

/** @param {Response} response @param {number} status @param {string} text */
function answer(response, status, text, type = "text/plain; charset=utf-8") {
  if (response.writableEnded) return;
  // Too late for a status. A cut connection tells the client that the body is not whole.
  if (response.headersSent) return void response.destroy();
  response.setHeader("Content-Type", type).setHeader("Content-Length", Buffer.byteLength(text));
  writeHead(response, status);
  response.end(text);
}

/** Resolves when the client can take more, or has left. @param {Response} response */
function drained(response) {
  return new Promise((resolve) => {
    const done = () => resolve(response.off("drain", done).off("close", done));
    response.on("drain", done).on("close", done);
  });
}

/**
 * Passes the request on and the response back, all but the last piece, which it returns.
 * @param {Request} request @param {Response} response @param {net.Socket} socket
 * @returns {Promise<Buffer | undefined>}
 */
async function relay(request, response, socket) {
  // The worker takes the first two off again. Keep-alive stops it from closing on a body that it did not read.
  const headers = ["Connection", "keep-alive", "Peer", request.socket.remoteAddress ?? "", ...request.rawHeaders];
  for (let i = headers.length - 2; i > 0; i -= 2) {
    if (/^(connection|expect)$/i.test(headers[i])) headers.splice(i, 2);
  }
  const call = http.request({ createConnection: () => socket, method: request.method, path: request.url, headers });
  /** @type {Request} */
  const reply = await new Promise((resolve, reject) => request.pipe(call.on("response", resolve).on("error", reject)));

  response.removeHeader("Access-Control-Allow-Origin");
  for (let i = 0; i < reply.rawHeaders.length; i += 2) {
    const [name, value] = reply.rawHeaders.slice(i, i + 2);
    if (!/^(connection|keep-alive|transfer-encoding)$/i.test(name)) response.appendHeader(name, value);
  }
  writeHead(response, reply.statusCode ?? 500, reply.statusMessage);
  if (!reply.complete) response.flushHeaders();
  let last;
  for await (const chunk of reply) {
    if (reply.complete && !reply.readableLength) last = chunk;
    else if (!response.write(chunk) && !response.destroyed) await drained(response);
  }
  return last;
}

/**
 * Runs the handler, and says whether it failed.
 * @param {Request} request @param {Response} response
 */
async function call(request, response) {
  const warm = takeIdle();
  const worker = warm ?? new Worker();
  // Its errors reach the relay, except for any that come before or after it.
  const socket = new net.Socket().on("error", () => {});
  let timedOut = false;
  const timer = setTimeout(() => {
    timedOut = true;
    console.error(`the handler was stopped after ${TIMEOUT} s`);
    worker.kill();
    answer(response, 408, "Timeout while processing the function");
  }, TIMEOUT_MS);
  try {
    if (!warm && !(await worker.report())) return true;
    if (response.destroyed) {
      worker.release();
      return false;
    }
    // The handler sees the client leave, and goes on until it returns.
    response.on("close", () => socket.destroy());
    const report = worker.report();
    const relayed = relay(request, response, socket.connect(worker.socket));
    const released = Promise.allSettled([report, relayed]).then(async () => {
      if (await report) worker.release();
    });
    try {
      const last = await relayed;
      // The client's next call should find this worker free, unless the handler answered early and works on.
      await Promise.race([released, delay(250)]);
      response.end(last);
    } catch {
      answer(response, 500, "Internal Server Error");
    }
    await released;
    if (!(await report) && !timedOut) {
      await worker.ended;
      console.error(`the handler's process ended: ${worker.ending}`);
    }
    return (await report) !== "ok";
  } finally {
    clearTimeout(timer);
    socket.destroy();
    request.unpipe().resume();
    answer(response, 500, "Internal Server Error");
  }
}

/** @param {Request} request @param {Response} response */
async function route(request, response) {
  const [path] = (request.url ?? "").split("?");
  const reads = request.method === "GET" || request.method === "HEAD";
  if (reads && path === "/healthz") return answer(response, 200, "OK");
  if (reads && path === "/metrics") return answer(response, 200, metrics.render(), "text/plain; version=0.0.4");

  response.setHeader("Access-Control-Allow-Origin", "*");
  if (request.method === "OPTIONS") {
    response.setHeader("Access-Control-Allow-Methods", request.headers["access-control-request-method"] ?? "");
    response.setHeader("Access-Control-Allow-Headers", request.headers["access-control-request-headers"] ?? "");
    return answer(response, 200, "");
  }
  if (await acquireSlot()) {
    const end = metrics.begin(`${MODULE}-${request.method}`);
    end(await call(request, response).finally(releaseSlot));
  } else {
    answer(response, 503, "Too many requests are waiting");
  }
  console.log(`${request.method} ${path} ${response.statusCode}`);
}

// Idle connections are kept for longer than proxies keep them, so that they close first.
const server = http.createServer({ keepAliveTimeout: 620_000, requestTimeout: 0 }, async (request, response) => {
  active += 1;
  await route(request, response).catch((error) => {
    console.error(error);
    answer(response, 500, "Internal Server Error");
  });
  response.setTimeout(Math.max(TIMEOUT_MS, 10_000));
  await finished(response).catch(() => {});
  active -= 1;
});
server.on("connection", () => (accepted = performance.now()));

async function drain() {
  if (!server.listening) process.exit(0);
  draining = true;
  await delay(DRAIN * 1000);
  // The HTTP server's own close would also cut idle connections, on which a request may be under way.
  net.Server.prototype.close.call(server);
  // A connection that has just opened may not have sent its request yet.
  while (active > 0 || performance.now() < accepted + 1000) await delay(20);
  process.exit(0);
}
process.on("SIGTERM", () => draining || drain());
process.on("SIGINT", () => process.exit(0));

const first = new Worker();
if (!(await first.report())) {
  await first.ended;
  console.error(`error: the handler did not load (${first.ending})`);
  process.exit(1);
}
first.release();

server.on("error", (error) => {
  console.error(`error: cannot listen on port ${PORT}: ${error.message}`);
  if (!server.listening) process.exit(1);
});
server.listen({ port: PORT, host: process.env.FUNC_ADDRESS || undefined, backlog: 1024 }, () => {
  const { address, port } = /** @type {net.AddressInfo} */ (server.address());
  console.log(`listening on ${address.includes(":") ? `[${address}]` : address}:${port}`);
});
