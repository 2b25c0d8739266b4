// Copies the source to the install volume, and installs its dependencies there.

import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

/** @param {string} message @returns {never} */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

const env = process.env;
const source = fs.realpathSync(env.FUNC_SOURCE_DIR ?? fail("FUNC_SOURCE_DIR is not set"));
const volume = fs.realpathSync(env.KUBELESS_INSTALL_VOLUME ?? "/kubeless");
if (source === volume) fail("FUNC_SOURCE_DIR and KUBELESS_INSTALL_VOLUME are one folder");

// A ConfigMap's entries are links into folders whose names begin with two dots.
for (const name of fs.readdirSync(source)) {
  const [from, to] = [path.join(source, name), path.join(volume, name)];
  if (name.startsWith("..") || !fs.existsSync(from)) continue;
  fs.rmSync(to, { recursive: true, force: true });
  fs.cpSync(fs.realpathSync(from), to, { recursive: true, verbatimSymlinks: true });
  fs.chmodSync(to, fs.statSync(to).mode | 0o200);
}

/** Whether package.json gives npm anything to do. */
function needsInstall() {
  const file = path.join(volume, "package.json");
  if (!fs.existsSync(file)) return false;
  const text = fs.readFileSync(file, "utf8").trim();
  // Kubeless writes an empty file for a function without dependencies, and Node refuses one.
  if (!text) fs.rmSync(file);
  try {
    const { dependencies, optionalDependencies, peerDependencies, scripts, workspaces } = JSON.parse(text || "{}");
    return Boolean(dependencies ?? optionalDependencies ?? peerDependencies ?? scripts ?? workspaces);
  } catch (error) {
    return fail(`package.json is not valid: ${error}`);
  }
}

if (needsInstall()) {
  // Kubeless's own settings. They go by the environment, since `npm config set` would write to the user's home.
  if (env.NPM_REGISTRY) env[`npm_config_${env.NPM_SCOPE ? `${env.NPM_SCOPE}:` : ""}registry`] = env.NPM_REGISTRY;
  const [, key, value] = /^\s*([^\s=]+)[\s=]+(.*?)\s*$/.exec(env.NPM_CONFIG_EXTRA ?? "") ?? [];
  if (key) env[`npm_config_${key}`] = value;
  delete env.NPM_CONFIG_EXTRA;

  const flags = ["--omit=dev", "--no-audit", "--no-fund", "--no-update-notifier", `--prefix=${volume}`];
  const npm = spawnSync("npm", ["install", ...flags], { cwd: volume, stdio: "inherit" });
  if (npm.status !== 0) fail(`npm could not install package.json${npm.error ? `: ${npm.error.message}` : ""}`);
}
