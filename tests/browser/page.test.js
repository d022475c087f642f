// What the page says, and how one gets about in it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { test } from "node:test";
import { choose, entry, inChromiumOnly, report, scratch, visit } from "./harness.js";

const TRANSPOSE = "sample-reports/transpose.ncu-repz";
const samples = report("samples.html", ["sample-reports"]);

// The stencil's two pages, changed by `edit`.
const edited = (edit) => ["raw", "source"].map((kind) => {
  writeFileSync(scratch(`${kind}.csv`), edit(readFileSync(`sample-reports/stencil.${kind}.csv`, "utf8"), kind));
  return scratch(`${kind}.csv`);
});
const names = (page) => page.locator("#kernels li:visible b").allTextContents();
const focused = (page) => page.evaluate(() => document.activeElement.id || document.activeElement.textContent);

test("filter, choose a kernel and open a line to its maps and patch, by keyboard", () => visit(samples, async (page) => {
  await page.keyboard.press("/");
  await page.keyboard.type("transpose address");
  assert.deepEqual(await names(page), ["transpose_naive"]);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "transpose_naive" }).waitFor();
  await page.locator("[data-place='transpose.cu:19']").press("Enter");
  assert.equal(await page.locator(".opened td", { hasText: "LDS" }).count(), 4);
  const [now, fixed] = await page.locator(".maps h4").allTextContents();
  assert.match(now, /32 wavefronts$/);
  assert.match(fixed, /\[32\]\[33\]: 1 wavefront$/);
  assert.match(await page.locator(".patch .added").textContent(), /__shared__ float tile\[\w+\]\[\w+ \+ 1\]/);
}));

test("the patch is copied and downloaded as `fix` prints it, and applies", inChromiumOnly, () => {
  // Tabs, CRLF and Latin-1 are what text on a page would lose.
  const root = scratch("project");
  mkdirSync(root);
  const source = readFileSync("sample-reports/kernels/transpose.cu", "latin1").replace("\n    const int x =", "\n\t   const int x =");
  const use = (text) => {
    writeFileSync(`${root}/transpose.cu`, text, "latin1");
    const inputs = [resolve("tests/data/reports/transpose.no-import-source.ncu-repz"), "--source-root", root];
    const diff = execFileSync(process.env.SMEMLENS, ["fix", "--no-compile", ...inputs], { stdio: ["ignore", "pipe", "ignore"] });
    return visit(report("patch.html", inputs), async (page) => {
      const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Download" }).click()]);
      assert.deepEqual(readFileSync(await download.path()), diff);
      execFileSync("git", ["apply", "--check", await download.path()], { cwd: root });
      if (text.includes("\xe9")) return assert.equal(await page.getByRole("button", { name: "Copy the patch" }).count(), 0);
      await page.getByRole("button", { name: "Copy the patch" }).click();
      assert.equal(await page.evaluate(() => navigator.clipboard.readText()), String(diff));
    }, { permissions: ["clipboard-read", "clipboard-write"] });
  };
  return use(source).then(() => use(source.replace("A column of", "A c\xe9lumn of").replaceAll("\n", "\r\n")));
});

test("a kernel without a patch has the reason of `fix`", () => visit(samples, async (page) => {
  await choose(page, entry(page, "Unpadded"));
  assert.match(await page.locator(".fix .unpatched").textContent(), /no patch for a_tile and b_tile: it could slow down launch 2/);
}));

test("Back and a reload keep the filter, the order and the place in the list", () => visit(samples, async (page) => {
  const state = async () => [await page.locator("#filter").inputValue(), await page.locator("#order").inputValue(),
    await page.locator("#kernels").evaluate((list) => list.scrollTop), await names(page), await page.locator("h2").textContent()];
  await page.locator("#order").selectOption("name");
  await page.locator("#filter").fill("grid");
  await choose(page, entry(page, "transpose_padded"));
  await choose(page, entry(page, "transpose_swizzled"));
  const before = await state();
  assert.ok(before[2] > 0);
  await page.evaluate(() => document.querySelector("#kernels a").click());
  await page.getByRole("heading", { name: before[3][0], exact: true }).waitFor();
  await page.locator("#filter").fill("hgemm");
  await page.locator("#order").selectOption("time");
  await page.goBack();
  await page.getByRole("heading", { name: "transpose_swizzled" }).waitFor();
  assert.deepEqual(await state(), before);
  await page.reload();
  assert.deepEqual(await state(), before);
}, { viewport: { width: 1280, height: 500 } }));

test("a link works however its colon is written", async () => {
  let fragment;
  await visit(samples, async (page) => {
    fragment = await entry(page, "transpose_naive").getAttribute("href");
  });
  for (const colon of [":", "%3A", "%3a"]) {
    await visit(`${samples + fragment}/transpose.cu${colon}19`, async (page) => assert.equal(await page.locator(".opened").count(), 1));
  }
});

test("a key names only what is drawn", () => visit(samples, async (page) => {
  await choose(page, entry(page, "transpose_naive"));
  await page.locator("#worst").click();
  assert.doesNotMatch(await page.locator(".maps").textContent(), /broadcast/);
  await visit(report("counter.html", ["tests/data/reports/grid_gap.hardware-only.ncu-repz"]), async (other) => {
    assert.doesNotMatch(await other.locator(".key").textContent(), /Thick line/);
  });
}));

test("the answer is a few keys away", () => visit(samples, async (page) => {
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  assert.equal(await focused(page), "answer");
  await page.keyboard.press("/");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("ArrowDown");
  assert.ok((await focused(page)).startsWith((await names(page))[1]));
  await page.keyboard.press("Tab");
  assert.equal(await focused(page), "Copy link");
}));

test("the list shows what ranks it, and sorts by other things", () => visit(samples, async (page) => {
  const units = { ns: 1, "µs": 1e3, ms: 1e6 };
  const stakes = (await page.locator("#kernels a").allTextContents()).map((text) => text.match(/cost ([\d.]+) (\S+?s)\b.*?(\d+)%/)).filter(Boolean);
  const times = stakes.map(([, number, unit]) => number * units[unit]);
  assert.ok(times.length > 3);
  assert.deepEqual(times, times.toSorted((a, b) => b - a));

  await page.locator("#order").selectOption("cost");
  assert.match(await page.locator("#kernels a").first().textContent(), new RegExp(` ${Math.max(...stakes.map((stake) => stake[3]))}% `));
  await page.locator("#order").selectOption("name");
  assert.match((await names(page)).at(-1), /^transpose/);
}));

test("launches of two inputs differ, and a shortened name is found", () => {
  const long = (page) => page.replaceAll("stencil_tight", `stencil<${"Parameter, ".repeat(6)}1>`);
  copyFileSync(TRANSPOSE, scratch("later.ncu-repz"));
  return visit(report("two.html", [TRANSPOSE, scratch("later.ncu-repz"), ...edited(long)]), async (page) => {
    const texts = await page.locator("#kernels a").allTextContents();
    assert.equal(new Set(texts).size, texts.length);
    const shortened = "stencil<Parameter, Parameter, Parameter, Parameter,…>";
    await page.locator("#filter").fill(shortened);
    assert.deepEqual(await names(page), [shortened]);
  });
});

test("Enter opens the kernel of exactly that name", () => {
  const inputs = edited((page) => page.replaceAll("stencil_padded", "stencil"));
  return visit(report("exact.html", inputs), async (page) => {
    await page.locator("#filter").fill("stencil");
    assert.deepEqual(await names(page), ["stencil_tight", "stencil"]);
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "stencil", exact: true }).waitFor();
    await page.locator("#filter").fill("STENCIL_tight");
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "stencil_tight" }).waitFor();
  });
});

test("a cut-off input is named above the answer", () => {
  const whole = readFileSync("sample-reports/hidden_cost.ncu-rep");
  writeFileSync(scratch("cut.ncu-rep"), whole.subarray(0, whole.length - 2000));
  return visit(report("cut.html", [TRANSPOSE, scratch("cut.ncu-rep")], 2), async (page) => {
    assert.match(await page.locator("main > #faults:first-child").textContent(), /cut\.ncu-rep.*cut off/);
    assert.equal(await page.locator("#faults p").count(), 1);
  });
});

test("a timeline adds shares and the unprofiled kernels", () => {
  const tables = `CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
    INSERT INTO StringIds VALUES (1, 'transpose_naive(const float *, float *, int)'), (2, 'solver(int)');
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, demangledName);
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (0, 300, 1), (300, 1000, 2);`;
  execFileSync("python3", ["-c", "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])", scratch("timeline.sqlite"), tables]);
  return visit(report("timeline.html", [TRANSPOSE, scratch("timeline.sqlite")]), async (page) => {
    assert.match(await page.locator("#answer").textContent(), /takes 30% of the application/);
    assert.match(await entry(page, "transpose_naive").textContent(), /% of the application/);
    assert.deepEqual(await page.locator("#application td").allTextContents(), ["solver", "70%", "1"]);
  });
});

test("an inferred argument keeps its caution", () => visit(report("pitch.html", ["tests/data/reports/runtime_pitch.ncu-repz"]), async (page) => {
  assert.match(await page.locator("#answer .notice").textContent(), /--arg 3=32/);
}));

test("words and codes are explained", () => visit(samples, async (page) => {
  const terms = await page.locator("#words dt").allTextContents();
  assert.ok(["wavefront", "excess", "wave"].every((term) => terms.includes(term)));
  assert.match(await page.locator("#answer abbr", { hasText: "excess" }).first().getAttribute("title"), /beyond the ideal/);
  await choose(page, entry(page, "counter only"));
  await page.getByText("What counter-only means").click();
  assert.ok(await page.locator(".manual[open] p").first().isVisible());
}));

test("without lines, the worst instructions come first and the rest are folded", () => {
  const url = report("bare.html", ["tests/data/pages/hgemm.sass.2026.csv.zst"]);
  return visit(url, async (page) => {
    const rows = page.locator("button.row:visible");
    assert.ok((await rows.count()) <= 16 && (await page.locator("button.row").count()) > 16);
    assert.match(await rows.first().locator(".share").textContent(), /%/);
    const last = await page.locator("button.row").last().getAttribute("data-place");
    const kernel = await page.locator("[aria-current]").getAttribute("href");
    await page.evaluate((hash) => (location.hash = hash), `${kernel}/${encodeURIComponent(last)}`);
    await page.locator("details .opened").waitFor();
  });
});

test("a copied link opens its line, with call sites and phases", inChromiumOnly, async () => {
  let link;
  await visit(samples, async (page) => {
    await page.locator("[data-place='hgemm.cu:72']").click();
    await page.getByRole("button", { name: "Copy a link to this line" }).click();
    link = await page.evaluate(() => navigator.clipboard.readText());
  }, { permissions: ["clipboard-read", "clipboard-write"] });
  await visit(link, async (page) => {
    assert.match(await page.locator(".opened").textContent(), /phase 4, lanes 24–31: 8 wavefronts.*tensor_ops\.cuh:24 ← hgemm\.cu:72/);
  });
});

test("a link outlives more inputs and another folder, and brings its entry into view", async () => {
  let fragment;
  await visit(report("one.html", [resolve(TRANSPOSE)]), async (page) => {
    fragment = await entry(page, "transpose_swizzled").getAttribute("href");
  });
  await visit(samples + fragment, async (page) => {
    assert.equal(await page.locator("h2").textContent(), "transpose_swizzled");
    const box = await page.locator("[aria-current]").boundingBox();
    assert.ok(box.y >= 0 && box.y + box.height <= 500, JSON.stringify(box));
  }, { viewport: { width: 1280, height: 500 } });
  await visit(`${samples + fragment}/gone.cu%3A1`, async (page) => {
    assert.match(await page.getByRole("alert").textContent(), /does not have the line/);
  });
});

test("an unknown link says so, and opens no other kernel", () => visit(`${samples}#transpose_naive-0`, async (page) => {
  assert.match(await page.getByRole("alert").textContent(), /does not have the launch.*transpose_naive, grid/);
  assert.equal(await page.locator("h2").count(), 0);
}));

test("the link to the worst line works every time", () => visit(samples, async (page) => {
  for (let round = 0; round < 3; round++) {
    await page.locator("#worst").click();
    await page.locator("button.row[aria-expanded='true']:focus").waitFor();
    assert.equal(await page.locator(".opened").count(), 1);
  }
}));

test("markup in a name, a path or a line is shown as text", () => {
  const name = "<script>alert(1)</script>";
  const line = "</script><img src=x onerror=alert(2)>";
  const inputs = edited((page) => page.replaceAll("stencil_tight", name).replaceAll("tile[y][x] = centre;", line).replaceAll("stencil.cu", "<i>.cu"));
  return visit(report("hostile.html", inputs), async (page) => {
    assert.equal(await page.locator("h2").textContent(), name);
    await page.locator("button.row", { hasText: line }).click();
    assert.equal(await page.locator(":is(main, nav) :is(img, i, script)").count(), 0);
  });
});

test("1,000 different launches stay under 10 MB", inChromiumOnly, () => {
  const inputs = edited((page, kind) => {
    const header = kind === "raw" ? page.split("\n").slice(0, 2).join("\n") + "\n" : "";
    const copy = (_, n) => page.slice(header.length).replaceAll("stencil_", `stencil${n}_`).replaceAll("0x7", `0x${n + 1}7`);
    return header + Array.from({ length: 500 }, copy).join("");
  });
  const url = report("large.html", inputs);
  assert.ok(statSync(new URL(url)).size < 10e6);
  return visit(url, async (page) => {
    assert.equal(await page.locator("#kernels li").count(), 1000);
    console.log(`${statSync(new URL(url)).size} bytes, opened in ${await page.evaluate(() => Math.round(performance.getEntriesByType("navigation")[0].duration))} ms`);
  });
});
