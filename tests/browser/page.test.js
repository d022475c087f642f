// Drives the HTML report in headless Chromium. scripts/check-browser installs what it needs.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const scratch = mkdtempSync(join(tmpdir(), "smemlens-"));
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

function report(name, ...inputs) {
  execFileSync(process.env.SMEMLENS, ["heatmap", ...inputs, "-o", join(scratch, name)]);
  return pathToFileURL(join(scratch, name)).href;
}

// The stencil's two pages, changed by `edit`.
const edited = (edit) => ["raw", "source"].map((kind) => {
  writeFileSync(join(scratch, `${kind}.csv`), edit(readFileSync(`sample-reports/stencil.${kind}.csv`, "utf8"), kind));
  return join(scratch, `${kind}.csv`);
});

// Fails on any console error, dialog, or request but that for the page itself.
async function visit(url, use, options = {}) {
  const page = await browser.newPage(options);
  const faults = [];
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => dialog.dismiss(faults.push("a dialog")));
  page.on("request", (request) => request.url().split("#")[0] !== url.split("#")[0] && faults.push(request.url()));
  await page.goto(url);
  await use(page);
  await page.close();
  assert.deepEqual(faults, []);
}

const samples = report("samples.html", "sample-reports");

test("filter, choose a kernel and open a line, by keyboard", () => visit(samples, async (page) => {
  await page.keyboard.press("/");
  await page.keyboard.type("transpose address");
  assert.deepEqual(await page.locator("#kernels li:visible b").allTextContents(), ["transpose_naive"]);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "transpose_naive" }).waitFor();
  await page.locator("[data-place='transpose.cu:19']").press("Enter");
  assert.equal(await page.locator(".opened td", { hasText: "LDS" }).count(), 4);
  const [now, fixed] = await page.locator(".opened h4").allTextContents();
  assert.match(now, /32 wavefronts$/);
  assert.match(fixed, /\[32\]\[33\]: 1 wavefront$/);
}));

test("a copied link opens its line, with call sites and phases", async () => {
  let link;
  await visit(samples, async (page) => {
    await page.locator("[data-place='hgemm.cu:72']").click();
    await page.getByRole("button", { name: "Copy a link to this line" }).click();
    link = await page.evaluate(() => navigator.clipboard.readText());
  }, { permissions: ["clipboard-read", "clipboard-write"] });
  await visit(link, async (page) => {
    assert.match(await page.locator(".opened").textContent(), /tensor_ops\.cuh:24 ← hgemm\.cu:72.*phase 4, lanes 24–31: 8 wavefronts/);
  });
});

test("every kernel fits a phone, in the dark too", () => visit(samples, async (page) => {
  for (const link of await page.locator("#kernels a").all()) {
    await page.evaluate((hash) => (location.hash = hash), await link.getAttribute("href"));
    await link.and(page.locator("[aria-current]")).waitFor({ state: "attached" });
    await page.evaluate(() => document.querySelector("button.row")?.click());
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
  }
  assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), "rgb(21, 24, 29)");
}, { viewport: { width: 375, height: 700 }, colorScheme: "dark" }));

test("markup in a name, a path or a line is shown as text", () => {
  const name = "<script>alert(1)</script>";
  const line = "</script><img src=x onerror=alert(2)>";
  const inputs = edited((page) => page.replaceAll("stencil_tight", name).replaceAll("tile[y][x] = centre;", line).replaceAll("stencil.cu", "<i>.cu"));
  return visit(report("hostile.html", ...inputs), async (page) => {
    assert.equal(await page.locator("h2").textContent(), name);
    await page.locator("button.row", { hasText: line }).click();
    assert.equal(await page.locator("main :is(img, i, script)").count(), 0);
  });
});

test("1,000 different launches stay under 10 MB", () => {
  const inputs = edited((page, kind) => {
    const header = kind === "raw" ? page.split("\n").slice(0, 2).join("\n") + "\n" : "";
    const copy = (_, n) => page.slice(header.length).replaceAll("stencil_", `stencil${n}_`).replaceAll("0x7", `0x${n + 1}7`);
    return header + Array.from({ length: 500 }, copy).join("");
  });
  const url = report("large.html", ...inputs);
  assert.ok(statSync(new URL(url)).size < 10e6);
  return visit(url, async (page) => {
    assert.equal(await page.locator("#kernels li").count(), 1000);
    console.log(`${statSync(new URL(url)).size} bytes, opened in ${await page.evaluate(() => Math.round(performance.getEntriesByType("navigation")[0].duration))} ms`);
  });
});
