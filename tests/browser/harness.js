// Makes pages and opens them in a headless browser. scripts/check-browser installs what it needs.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

const isFirefox = Boolean(process.env.FIREFOX);
export const inChromiumOnly = { skip: isFirefox };

const folder = mkdtempSync(join(tmpdir(), "smemlens-"));
export const scratch = (name) => join(folder, name);

const browser = await (isFirefox
  ? firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX })
  : chromium.launch({ executablePath: process.env.CHROMIUM }));
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

export function report(name, inputs, status = 0) {
  const run = spawnSync(process.env.SMEMLENS, ["heatmap", ...inputs, "-o", scratch(name)]);
  assert.equal(run.status, status, String(run.stderr));
  return pathToFileURL(scratch(name)).href;
}

// Fails on any console error, dialog, or request but that for the page itself.
export async function visit(url, use, options = {}) {
  const page = await browser.newPage(options);
  const faults = [];
  const isOwn = (address) => address.split("#")[0] === url.split("#")[0] || address === "data:," || address.startsWith("blob:");
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => dialog.dismiss(faults.push("a dialog")));
  page.on("request", (request) => isOwn(request.url()) || faults.push(request.url()));
  await page.goto(url);
  await use(page);
  await page.close();
  assert.deepEqual(faults, []);
}

export const entry = (page, text) => page.locator("#kernels a", { hasText: text }).first();

export async function choose(page, link) {
  await link.click();
  await link.and(page.locator("[aria-current]")).waitFor();
}
