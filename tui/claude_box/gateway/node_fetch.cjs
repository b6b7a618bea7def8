// Sends Node's fetch through the gateway. Before 22.21 it ignores the proxy variables.
// NODE_OPTIONS loads this into every Node process, so it does nothing until the first fetch.
"use strict";

const DISPATCHER = Symbol.for("undici.globalDispatcher.1");
const LOOPBACK = /^(localhost|127\.[0-9.]+|0\.0\.0\.0|::1)$/;

function openTunnel(target, done) {
  const proxy = new URL(process.env.HTTPS_PROXY);
  const to = { host: proxy.hostname, port: proxy.port, agent: false };
  require("node:http")
    .request({ ...to, method: "CONNECT", path: target })
    .on("error", done)
    .on("connect", (response, socket, early) => {
      if (response.statusCode !== 200) {
        socket.destroy();
        return done(new Error(`${response.statusCode} ${response.statusMessage}`));
      }
      socket.unshift(early);
      done(null, socket);
    })
    .end();
}

function connect({ hostname, protocol, port, servername }, callback) {
  const net = require("node:net");
  const secure = protocol === "https:";
  const host = hostname.replace(/^\[|\]$/g, "");
  port = Number(port) || (secure ? 443 : 80);

  const when = (socket, event, next) =>
    socket.once("error", callback).once(event, () => {
      next(null, socket);
      socket.off("error", callback);
    });
  const opened = (error, socket) => {
    if (error || !secure) return callback(error, socket);
    const name = servername || (net.isIP(host) ? undefined : host);
    const options = { socket, host, servername: name, ALPNProtocols: ["http/1.1"] };
    when(require("node:tls").connect(options), "secureConnect", callback);
  };

  if (LOOPBACK.test(host)) {
    when(net.connect({ host, port, autoSelectFamily: true }), "connect", opened);
  } else {
    openTunnel(`${net.isIPv6(host) ? `[${host}]` : host}:${port}`, opened);
  }
}

const plainFetch = globalThis.fetch;
let prepared = false;

if (plainFetch && !process.versions.bun) {
  globalThis.fetch = function fetch(...args) {
    if (!prepared && process.env.HTTPS_PROXY) {
      prepared = true;
      new Headers(); // Loads Node's own undici, which makes the default dispatcher.
      // Any other class is a proxy agent already: a newer Node's, or the program's own.
      const Agent = globalThis[DISPATCHER]?.constructor;
      if (Agent?.name === "Agent") globalThis[DISPATCHER] = new Agent({ connect });
    }
    return plainFetch(...args);
  };
}
