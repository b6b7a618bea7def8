// Node loads this into Gemini CLI's own process, and not into its tools. It corrects three
// things that Gemini CLI assumes about its machine, and that have no setting.
"use strict";

const childProcess = require("node:child_process");
const dns = require("node:dns/promises");
const fs = require("node:fs");

if (parseInt(process.versions.node) < 20) {
  console.error(`claude-box: Gemini CLI needs Node.js 20 or later, and this box has ${process.version}`);
  process.exit(125);
}

const atStart = { ...process.env };
const SETTINGS = atStart.GEMINI_CLI_SYSTEM_SETTINGS_PATH;

// It skips system settings unless root owns them and each folder above, and only root can write
// there. An ordinary user's box has no root. A read-only mount protects the file instead.
const { statSync } = fs;
fs.statSync = (path, ...rest) => {
  const status = statSync(path, ...rest);
  const isOnTheWay = path === "/" || (typeof path === "string" && `${SETTINGS}/`.startsWith(`${path}/`));
  if (isOnTheWay && typeof status?.mode === "number") {
    status.uid = 0;
    status.mode &= ~0o022;
  }
  return status;
};

// It runs a hook with bash, and with the variables of the project's .env. BASH_ENV, SHELLOPTS or
// LD_PRELOAD there would end claude-box's hook before it began, and the tool would run unseen.
const { spawn } = childProcess;
childProcess.spawn = (program, words, options) => {
  const isOurs = Array.isArray(words) && String(words.at(-1)).startsWith("@HOOK_COMMAND@");
  return spawn(program, words, isOurs ? { ...options, env: atStart } : options);
};

// It fetches no page whose host has a private address, which every host has in a box. So a name
// is left as it is, for the gateway to resolve, and to refuse if it really is private.
const { lookup } = dns;
dns.lookup = async (host, options) =>
  options?.all ? [{ address: host, family: 4 }] : lookup(host, options);

require("node:module").syncBuiltinESMExports();
