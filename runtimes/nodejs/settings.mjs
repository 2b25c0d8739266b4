// The settings that the server and its workers read from the environment.

/** @param {string} name @param {number} fallback */
function setting(name, fallback, least = 0) {
  const text = process.env[name] || String(fallback);
  if (!/^\d+(\.\d+)?$/.test(text) || Number(text) < least) {
    console.error(`error: ${name} must be a number of at least ${least}, not ${JSON.stringify(text)}`);
    process.exit(1);
  }
  return Number(text);
}

/** One process for each 32 MiB of the memory limit, from 2 to 16. */
function defaultConcurrency() {
  const [, count, prefix, binary] = /^(\d+)([kKMG]?)(i?)$/.exec(process.env.FUNC_MEMORY_LIMIT ?? "") ?? [];
  const bytes = Number(count) * (binary ? 1024 : 1000) ** " KMG".indexOf(prefix?.toUpperCase() || " ");
  return bytes ? Math.max(2, Math.min(16, Math.floor(bytes / 2 ** 25))) : 16;
}

export const TIMEOUT = setting("FUNC_TIMEOUT", 180, 0.001);
/** A longer timer would fire at once. */
export const TIMEOUT_MS = Math.min(TIMEOUT * 1000, 2 ** 31 - 1);
export const BODY_LIMIT = Math.floor(setting("REQ_MB_LIMIT", 1) * 2 ** 20);
export const DRAIN = setting("FUNC_DRAIN_SECONDS", 5);
export const PORT = setting("FUNC_PORT", 8080);
export const CONCURRENCY = Math.floor(setting("FUNC_CONCURRENCY", defaultConcurrency(), 1));
export const MODULE = process.env.MOD_NAME ?? "";
export const HANDLER = process.env.FUNC_HANDLER ?? "";
