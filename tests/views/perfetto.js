// Loads Perfetto's trace processor, which is a web worker, and joins it to standard input and output.
// Usage: node perfetto.js FOLDER < requests > replies
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const folder = process.argv[2];

// The worker fetches its WebAssembly by name. This reads it from the folder.
class LocalRequest {
  open(method, name) {
    this.response = fs.readFileSync(path.join(folder, path.basename(name)));
  }
  send() {}
}

const worker = { console, crypto, performance, setTimeout, TextDecoder, Uint8Array, XMLHttpRequest: LocalRequest };
Object.assign(worker, { self: worker, WorkerGlobalScope: Object, location: { href: "engine_bundle.js" } });
vm.runInNewContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);

const port = { postMessage: (reply) => process.stdout.write(reply) };
worker.onmessage({ data: port });
setImmediate(() => port.onmessage({ data: fs.readFileSync(0) }));
