#!/usr/bin/env node
// The command that `npm install git+URL` links. git-install.ts makes what it starts.
import { existsSync } from "node:fs";

const command = new URL("../../build/installed/node_modules/@k3-engine/cli/bin/k3.js", import.meta.url);
if (!existsSync(command)) {
  console.error("k3: Expected a build from the install, found none. Install it again, and let its scripts run.");
  process.exit(1);
}
await import(command.href);
