// The page on narrow screens and on paper.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { choose, entry, inChromiumOnly, report, scratch, visit } from "./harness.js";

const samples = report("samples.html", ["sample-reports"]);

// What reaches past the window, or past a box that would cut it.
function overflowing() {
  const width = document.documentElement.clientWidth;
  const isCut = (node) => node.getBoundingClientRect().right > width + 0.5 || (node.matches(".banks span") && node.scrollWidth > node.clientWidth + 1);
  return [...document.querySelectorAll("main *")].filter(isCut).map((node) => node.outerHTML.slice(0, 80));
}

function sourceCharacters() {
  const text = document.querySelector("button.row .text");
  const canvas = document.createElement("canvas").getContext("2d");
  canvas.font = `${getComputedStyle(text).fontSize} ${getComputedStyle(text).fontFamily}`;
  return text.clientWidth / canvas.measureText("0").width;
}

for (const [width, characters] of [[390, 40], [860, 60], [900, 60], [960, 60], [1040, 55]]) {
  test(`at ${width} pixels nothing is cut, and the source has ${characters} characters`, () => visit(samples, async (page) => {
    assert.ok((await page.evaluate(sourceCharacters)) >= characters, String(await page.evaluate(sourceCharacters)));
    for (const name of ["hgemm", "transpose_naive", "counter only", "undetermined"]) {
      await choose(page, entry(page, name));
      await page.evaluate(() => document.querySelector("#worst")?.click());
      if (await page.locator("#worst").count()) await page.locator(".opened").waitFor();
      assert.deepEqual(await page.evaluate(overflowing), [], name);
    }
  }, { viewport: { width, height: 700 } }));
}

test("a narrow window has a long list, a way back to it, and a plot of its own width", () => visit(samples, async (page) => {
  await choose(page, entry(page, "stage_and_reverse"));
  await page.setViewportSize({ width: 390, height: 800 });
  await page.waitForFunction(() => document.querySelector(".plot svg").viewBox.baseVal.width <= 390);
  assert.ok((await page.locator("#kernels").boundingBox()).height > 400);
  await page.locator("#words").scrollIntoViewIfNeeded();
  await page.locator("#to-list").click();
  const box = await page.locator("#kernels a:focus").boundingBox();
  assert.ok(box.y >= 0 && box.y < 800, JSON.stringify(box));
}));

test("the theme follows the system, and remembers the button", inChromiumOnly, () => visit(samples, async (page) => {
  const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await paper(), "rgb(21, 24, 29)");
  await page.locator("#theme").click();
  assert.equal(await paper(), "rgb(255, 255, 255)");
  await page.reload();
  assert.equal(await paper(), "rgb(255, 255, 255)");
}, { colorScheme: "dark" }));

test("on A4 the list is whole, the colours stay and the ink is dark", inChromiumOnly, () => visit(samples, async (page) => {
  await choose(page, entry(page, "transpose_naive"));
  await page.locator("#theme").click();
  const entries = await page.locator("#kernels a").count();
  await page.pdf({ path: scratch("page.pdf"), format: "A4" });

  const text = execFileSync("pdftotext", ["-layout", scratch("page.pdf"), "-"], { encoding: "utf8" });
  assert.ok(text.match(/launch\s+\d/g).length >= entries);
  assert.ok(text.indexOf("Address conflicts.") < text.indexOf("transpose_swizzled"), "the answer comes before the list");
  assert.match(text, /\b0 +1 +2 +3 .* 30 +31\b/);

  const pixels = execFileSync("pdftoppm", ["-r", "96", scratch("page.pdf")], { maxBuffer: 1 << 28 });
  const hasArea = (rgb) => pixels.includes(Buffer.from(Array(8).fill(rgb).flat()));
  const colours = { hottest: [0x7d, 0x1d, 0x67], ideal: [0xcf, 0xe3, 0xf3], ledger: [0xb8, 0x4a, 0x00] };
  for (const [name, rgb] of Object.entries(colours)) assert.ok(hasArea(rgb), name);
  assert.ok(pixels.includes(Buffer.from([0x1c, 0x20, 0x26])) && !hasArea([21, 24, 29]));
}));
