// The handler's side: loads it, and serves the server on a Unix socket. Reports go to descriptor 3, a line each.

import fs from "node:fs";
import http from "node:http";
import { createRequire } from "node:module";
import net from "node:net";
import path from "node:path";
import { finished } from "node:stream/promises";
import { pathToFileURL } from "node:url";
import zlib from "node:zlib";
import { Request, Response } from "./express.mjs";
import { BODY_LIMIT, HANDLER, MODULE, TIMEOUT } from "./settings.mjs";

const server = new net.Socket({ fd: 3 });
server.on("close", () => process.exit(0)).resume();

const context = {
  "function-name": HANDLER,
  timeout: TIMEOUT,
  runtime: process.env.FUNC_RUNTIME,
  "memory-limit": process.env.FUNC_MEMORY_LIMIT,
};

/** A request that does not reach the handler. */
class Refusal extends Error {
  /** @param {number} status */
  constructor(status) {
    super(http.STATUS_CODES[status]);
    this.status = status;
  }
}

/** @returns {Promise<(event: object, context: object) => unknown>} */
async function load() {
  process.chdir(process.env.KUBELESS_INSTALL_VOLUME ?? "/kubeless");
  const candidates = [".js", ".cjs", ".mjs"].map((suffix) => path.resolve(MODULE + suffix));
  const file = candidates.find((name) => fs.existsSync(name));
  if (!file) throw `error: the source has no ${MODULE}.js`;
  let loaded;
  try {
    loaded = createRequire(file)(file);
  } catch (error) {
    if (!/^ERR_REQUIRE_(ESM|ASYNC_MODULE)$/.test(Object(error).code)) throw error;
    loaded = await import(pathToFileURL(file).href);
  }
  // As in Kubeless, a module that is itself a function is the handler.
  const found = typeof loaded === "function" ? loaded : (loaded?.[HANDLER] ?? loaded?.default?.[HANDLER]);
  if (typeof found !== "function") throw `error: ${path.basename(file)} exports no function ${HANDLER}`;
  return found;
}

/** @param {Request} request */
async function readBody(request) {
  const chunks = [];
  let size = 0;
  // Past the limit it reads on, since a client that is still sending would miss the answer.
  for await (const chunk of request) if ((size += chunk.length) <= BODY_LIMIT) chunks.push(chunk);
  if (size > BODY_LIMIT) throw new Refusal(413);
  const encoding = request.headers["content-encoding"]?.toLowerCase() ?? "identity";
  if (encoding === "identity") return Buffer.concat(chunks);
  if (encoding !== "gzip" && encoding !== "deflate") throw new Refusal(415);
  try {
    return zlib.unzipSync(Buffer.concat(chunks), { maxOutputLength: BODY_LIMIT });
  } catch (error) {
    throw new Refusal(error instanceof RangeError ? 413 : 400);
  }
}

/** Kubeless's `event.data`: `{}` without a body, and a multipart body is left for the handler. @param {Request} request */
async function readData(request) {
  if (request.is() === null || request.is("multipart/*")) return request.body;
  const body = (request.body = await readBody(request));
  if (!body.length) return body;
  return request.is("application/json") ? JSON.parse(body.toString()) : body.toString();
}

/** @param {Request} request @param {Response} response */
async function call(request, response) {
  const event = {
    "event-type": request.get("event-type"),
    "event-id": request.get("event-id"),
    "event-time": request.get("event-time"),
    "event-namespace": request.get("event-namespace"),
    data: await readData(request),
    extensions: { request, response },
  };
  const result = await handler(event, { ...context });
  if (response.writableEnded) return;
  if (typeof result !== "object") response.end(typeof result === "string" ? result : JSON.stringify(result));
  // After a stream, what the handler resolves to cannot be a body any more.
  else if (response.headersSent) response.end();
  else response.json(result);
}

/** @param {Request} request @param {Response} response */
async function serve(request, response) {
  request.adopt(response);
  response.setHeader("Access-Control-Allow-Origin", "*");
  let outcome = "ok";
  try {
    await call(request, response);
  } catch (error) {
    if (!(error instanceof Refusal)) {
      outcome = "failed";
      console.error("Function failed to execute:", error);
    }
    if (!response.headersSent) response.sendStatus(error instanceof Refusal ? error.status : 500);
    else if (!response.writableEnded) response.destroy();
  }
  await finished(response).catch(() => {});
  server.write(`${outcome}\n`);
}

// The first line on standard output is the server's.
const write = process.stdout.write;
process.stdout.write = process.stderr.write.bind(process.stderr);
const handler = await load().catch((error) => {
  // Node's own frames would push the cause out of the last lines.
  console.error(String(error?.stack ?? error).replace(/\n +at .*\bnode:.*|\n +at .*worker\.mjs.*/g, ""));
  process.exit(1);
});
process.stdout.write = write;

// Kubeless's versions of Node only warned of these.
process.on("unhandledRejection", (reason) => console.error("Unhandled rejection:", reason));

const options = { IncomingMessage: Request, ServerResponse: Response, requestTimeout: 0, requireHostHeader: false };
http
  .createServer(/** @type {http.ServerOptions} */ (options), (request, response) => {
    serve(/** @type {Request} */ (request), /** @type {Response} */ (response));
  })
  .listen(process.argv[2], () => server.write("ready\n"));
