// What handlers use of Express 4, which Kubeless's server was built on, added to Node's own request and response.

import http from "node:http";

const TYPES = new Map(
  Object.entries({
    bin: "application/octet-stream",
    css: "text/css",
    csv: "text/csv",
    gif: "image/gif",
    html: "text/html",
    jpeg: "image/jpeg",
    jpg: "image/jpeg",
    js: "application/javascript",
    json: "application/json",
    multipart: "multipart/*",
    pdf: "application/pdf",
    png: "image/png",
    svg: "image/svg+xml",
    text: "text/plain",
    txt: "text/plain",
    urlencoded: "application/x-www-form-urlencoded",
    xml: "application/xml",
    zip: "application/zip",
  }),
);

/** @param {string} name A media type, or a short name for one. */
function mediaType(name) {
  return name.includes("/") ? name : (TYPES.get(name.replace(/^.*\./, "")) ?? "application/octet-stream");
}

/** Repeated keys and `a[]` make arrays, and `a[b]` makes objects. @param {string} text */
function parseQuery(text) {
  /** @type {Record<string, any>} */
  const query = {};
  for (const [key, value] of new URLSearchParams(text)) {
    const list = key.endsWith("[]");
    const name = list ? key.slice(0, -2) : key;
    const steps = /^[^[\]]+(\[[^[\]]+\]){1,5}$/.test(name) ? name.replaceAll("]", "").split("[") : [name];
    if (steps.some((step) => step in Object.prototype)) continue;
    const last = steps.pop() ?? "";
    let parent = query;
    for (const step of steps) {
      if (parent[step]?.constructor !== Object) parent[step] = {};
      parent = parent[step];
    }
    parent[last] = last in parent ? [parent[last], value].flat() : list ? [value] : value;
  }
  return query;
}

export class Request extends http.IncomingMessage {
  /** @type {unknown} */
  body = {};
  protocol = "http";
  secure = false;
  baseUrl = "";
  path = "";

  /** Takes off the headers that the server put first, and fills in Express's members. @param {Response} response */
  adopt(response) {
    // Node builds `headers` from the raw ones when first asked, so ask before they change.
    const headers = this.headers;
    this.ip = this.rawHeaders.splice(0, 4)[3];
    delete headers.connection;
    if (headers.peer === this.ip) delete headers.peer;
    else headers.peer = headers.peer?.slice(this.ip.length + 2);
    Object.defineProperty(this.socket, "remoteAddress", { value: this.ip, configurable: true });

    this.res = response;
    this.originalUrl = this.url ?? "/";
    [this.path] = this.originalUrl.split("?");
    this.query = parseQuery(this.originalUrl.slice(this.path.length));
    this.params = { 0: this.path };
    this.hostname = headers.host?.replace(/:\d+$/, "");
    this.xhr = String(headers["x-requested-with"]).toLowerCase() === "xmlhttprequest";
  }

  /** @param {string} name */
  get(name) {
    return this.headers[name.toLowerCase().replace(/^referrer$/, "referer")];
  }

  /** @param {string} name */
  header(name) {
    return this.get(name);
  }

  /** The first of the types that the body has: false for none, and null without a body. @param {...(string | string[])} types */
  is(...types) {
    if (!("content-length" in this.headers || "transfer-encoding" in this.headers)) return null;
    const actual = this.headers["content-type"]?.split(";")[0].trim().toLowerCase();
    if (!actual || !types.length) return actual || false;
    const [kind, subtype = ""] = actual.split("/");
    for (const type of types.flat()) {
      const [wantedKind, wanted] = (type.startsWith("+") ? `*/*${type}` : mediaType(type)).split("/");
      const matches = wanted.startsWith("*") ? subtype.endsWith(wanted.slice(1)) : wanted === subtype;
      if (matches && (wantedKind === "*" || wantedKind === kind)) return /^\+|\*/.test(type) ? actual : type;
    }
    return false;
  }
}

/** @typedef {string | number | string[]} Value */

export class Response extends http.ServerResponse {
  locals = {};

  /** @param {number} code */
  status(code) {
    this.statusCode = code;
    return this;
  }

  /** @param {string | Record<string, Value>} name @param {Value} [value] */
  set(name, value = "") {
    if (typeof name !== "string") {
      for (const [key, each] of Object.entries(name)) this.set(key, each);
      return this;
    }
    const textual = /^content-type$/i.test(name) && /^(text\/[^;]*|application\/(json|javascript))$/.test(`${value}`);
    return this.setHeader(name, textual ? `${value}; charset=utf-8` : Array.isArray(value) ? value : String(value));
  }

  /** @param {string | Record<string, Value>} name @param {Value} [value] */
  header(name, value) {
    return this.set(name, value);
  }

  /** @param {string} name */
  get(name) {
    return this.getHeader(name);
  }

  /** @param {string} name @param {string | string[]} value */
  append(name, value) {
    return this.appendHeader(name, value);
  }

  /** @param {string} name */
  type(name) {
    return this.set("Content-Type", mediaType(name));
  }

  /** @param {string} name */
  contentType(name) {
    return this.type(name);
  }

  /** @param {unknown} [body] @returns {this} */
  send(body) {
    const binary = Buffer.isBuffer(body);
    if (!binary && typeof body !== "string" && body !== undefined && body !== null) return this.json(body);
    if (!this.hasHeader("Content-Type") && body !== undefined && body !== null) this.type(binary ? "bin" : "html");
    if (this.statusCode === 204 || this.statusCode === 304) return this.end();
    return this.set("Content-Length", Buffer.byteLength(body ?? "")).end(body ?? "");
  }

  /** @param {unknown} value */
  json(value) {
    const text = JSON.stringify(value);
    if (!this.hasHeader("Content-Type")) this.type("json");
    return this.send(text);
  }

  /** @param {number} code */
  sendStatus(code) {
    return this.status(code).type("text").send(http.STATUS_CODES[code] ?? String(code));
  }

  /** @param {string} url */
  location(url) {
    return this.set("Location", url.replace(/[^!-~]+/g, encodeURI));
  }

  /** @param {number | string} first The status, or the URL. @param {string} [url] */
  redirect(first, url = "") {
    return typeof first === "number" ? this.location(url).sendStatus(first) : this.location(first).sendStatus(302);
  }

  /**
   * @param {string} name @param {unknown} value
   * @param {{maxAge?: number, expires?: Date, domain?: string, path?: string, httpOnly?: boolean, secure?: boolean,
   *   sameSite?: boolean | string}} options
   */
  cookie(name, value, { maxAge, expires, domain, path = "/", httpOnly, secure, sameSite } = {}) {
    const parts = [
      `${name}=${encodeURIComponent(typeof value === "object" ? `j:${JSON.stringify(value)}` : String(value))}`,
      maxAge !== undefined && `Max-Age=${Math.floor(maxAge / 1000)}`,
      domain && `Domain=${domain}`,
      `Path=${path}`,
      expires && `Expires=${expires.toUTCString()}`,
      httpOnly && "HttpOnly",
      secure && "Secure",
      sameSite && `SameSite=${sameSite === true ? "Strict" : sameSite}`,
    ];
    return this.append("Set-Cookie", parts.filter(Boolean).join("; "));
  }

  /** @param {string} name @param {object} [options] */
  clearCookie(name, options) {
    return this.cookie(name, "", { ...options, maxAge: undefined, expires: new Date(0) });
  }
}
