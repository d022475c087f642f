"use strict";
const page = JSON.parse(document.getElementById("data").textContent);
const part = (position) => page.parts[position];
const byId = (id) => document.getElementById(id);

// Strings among the children become text nodes, so nothing from a report is parsed as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const prose = (text) => text.split("`").map((piece, n) => (n % 2 ? html("code", {}, piece) : piece));
const paragraph = (text, attributes = {}) => text && html("p", attributes, prose(text));

function heated(node, level) {
  const heat = page.heat[level];
  node.style.background = `rgb(${heat.rgb})`;
  node.style.color = heat.dark ? "#fff" : "#1c2026";
  return node;
}

const KEYWORDS = "__\\w+__|auto|bool|char|const|constexpr|def|double|else|float|for|if|in|int|return|short|struct|template|unsigned|void|volatile|while";
const TOKEN = new RegExp(`(//.*|#\\s.*)|("[^"]*"|\\b\\d[\\w.]*)|\\b(${KEYWORDS})\\b`, "g");

function highlighted(text) {
  const pieces = [];
  let end = 0;
  for (const match of text.matchAll(TOKEN)) {
    const kind = match[1] ? "comment" : match[2] ? "literal" : "keyword";
    pieces.push(text.slice(end, match.index), html("span", { class: kind }, match[0]));
    end = match.index + match[0].length;
  }
  return [pieces, text.slice(end)];
}

function copyButton(fragment, what) {
  const button = html("button", { type: "button", class: "copy", "aria-label": `Copy a link to this ${what}` }, "Copy link");
  button.addEventListener("click", async () => {
    history.replaceState(null, "", fragment);
    try {
      await navigator.clipboard.writeText(location.href);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Link is in the address bar";
    }
  });
  return button;
}

function bankMap(title, map) {
  const phases = map.phases.map((phase) => {
    const grid = html("div", { class: "banks", role: "img", "aria-label": phase.title });
    grid.style.gridTemplateColumns = `repeat(${map.banks}, 1fr)`;
    for (let bank = 0; bank < map.banks; bank++) grid.append(html("span", { class: "bank" }, bank));
    for (const [bank, span, depth, lanes, heat] of phase.cells) {
      const cell = html("span", { title: `bank ${bank}: lane ${lanes.join(", ")}` }, lanes[0], lanes.length > 1 && "*");
      cell.style.gridArea = `${depth + 2} / ${bank + 1} / span 1 / span ${span}`;
      grid.append(heated(cell, heat));
    }
    return [html("p", { class: "faint" }, phase.title), grid];
  });
  return [html("h4", {}, prose(`${title}: ${map.total}`)), html("div", { class: "scroll", tabindex: 0 }, phases)];
}

function openedLine(line, fragment) {
  const titles = ["offset", "instruction", "requests", "wavefronts each", "of ideal", "replay", "line ← call sites"];
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("div", { class: "opened" },
    html("div", { class: "title" }, paragraph(line.summary), copyButton(fragment, "line")),
    paragraph(line.cause),
    line.saving && paragraph(`Mending this line alone saves an estimated ${line.saving} of the time.`),
    line.instructions.length > 0 &&
      html("div", { class: "scroll", tabindex: 0 }, html("table", {}, row("th", titles), line.instructions.map((cells) => row("td", cells)))),
    line.more > 0 && html("p", { class: "faint" }, `and ${line.more} more instructions`),
    line.now !== null && [
      bankMap("Its worst request", part(line.now)),
      line.after !== null && bankMap(`If you ${line.fix}`, part(line.after)),
      line.after !== null && line.cautions.map((caution) => paragraph(caution)),
      html("p", { class: "faint" }, "A column is a bank and a box a lane; each row takes a wavefront. * marks a broadcast."),
    ]);
}

function sourceRow(kernel, [number, text, afterGap, linePosition]) {
  const line = linePosition === null ? null : part(linePosition);
  const multiple = html("span", { class: "multiple" }, line?.multiple);
  const share = html("span", { class: "share" }, line?.percent);
  const cells = [
    html("span", { class: "requests" }, line?.requests), multiple, share,
    html("span", { class: "number" }, number), html("span", { class: "text" }, highlighted(part(text))),
  ];
  const kind = afterGap ? "row gap" : "row";
  if (!line) return html("div", { class: kind }, cells);

  heated(multiple, line.heat);
  share.style.setProperty("--share", `${line.share * 100}%`);
  const fragment = `#${kernel.id}/${encodeURIComponent(line.place)}`;
  const button = html("button", { type: "button", class: kind, "aria-expanded": false, "data-place": line.place }, cells);
  button.addEventListener("click", () => {
    const opens = button.getAttribute("aria-expanded") === "false";
    button.setAttribute("aria-expanded", opens);
    if (opens) button.after(openedLine(line, fragment));
    else button.nextSibling.remove();
    history.replaceState(null, "", opens ? fragment : `#${kernel.id}`);
  });
  return button;
}

function excerpt(kernel, { file, rows }) {
  const titles = [["requests", "requests"], ["multiple", "× ideal"], ["share", "excess"], ["number", file ? "line" : "offset"], ["text", ""]];
  const head = html("div", { class: "row head" }, titles.map(([kind, title]) => html("span", { class: kind }, title)));
  return [html("h3", {}, file ?? "Instructions"), html("div", { class: "source" }, head, rows.map((row) => sourceRow(kernel, row)))];
}

function ledger({ title, entries }) {
  const segment = (entry) => {
    const node = html("span", { class: entry.kind });
    node.style.flex = `${entry.share} 1 0`;
    return node;
  };
  const shown = entries.filter((entry) => entry.share > 0);
  return [
    html("h3", {}, title),
    shown.length > 0 && html("div", { class: "bar", "aria-hidden": true }, shown.map(segment)),
    entries.map((entry) => html("p", {}, html("span", { class: `swatch ${entry.kind}` }), html("b", {}, entry.count), " ", entry.words)),
  ];
}

function gridPlot(plot) {
  const x = (place) => 100 + place * 500;
  const y = (place) => 230 - place * 220;
  const points = (series) => series.map(([across, up]) => `${x(across)},${y(up)}`).join(" ");
  const picture = svg("svg", { viewBox: "0 0 640 270", role: "img", "aria-label": plot.titles.join("; ") },
    svg("polygon", { class: "range", points: points([...plot.high, ...plot.low.toReversed()]) }),
    plot.up.map(([place, label]) => [
      svg("line", { class: "rule", x1: x(0), x2: x(1), y1: y(place), y2: y(place) }),
      svg("text", { x: x(0) - 10, y: y(place) + 4, "text-anchor": "end" }, label),
    ]),
    plot.across.map(([place, label]) => svg("text", { x: x(place), y: y(0) + 19, "text-anchor": "middle" }, label)),
    svg("text", { x: x(0.5), y: y(0) + 35, "text-anchor": "middle" }, "blocks"),
    svg("polyline", { class: "model", points: points(plot.model) }),
    svg("polyline", { class: "from-addresses", points: points(plot.addresses) }),
    plot.counter.map(([across, up], n) => svg("circle", { cx: x(across), cy: y(up), r: 4.5 }, svg("title", {}, plot.titles[n]))));
  const key = html("p", { class: "faint" }, "Dots: ncu's counter, measured. ", html("b", { class: "address-conflicts" }, "Thick line"),
    ": from addresses. ", html("b", { class: "counter-only" }, "Thin line and band"), ": with other traffic, an estimate and its range.");
  return [html("h3", {}, "Conflicts by grid size"), html("div", { class: "scroll" }, picture), key];
}

function details(kernel, { worst, fixes, ledger: counter, evidence, notes, excerpts, plot }) {
  const alternative = (fix, n) => html("p", {}, html("b", {}, n ? "or: " : "Fix: "), prose(fix));
  return [
    worst && html("p", {}, html("a", { href: `#${kernel.id}/${encodeURIComponent(worst.place)}` }, worst.place), ": ", prose(`${worst.summary} ${worst.cause ?? ""}`)),
    fixes.map((alternatives) => html("div", { class: "fix" }, alternatives.map(alternative))),
    notes.map(([code, message]) => html("p", {}, prose(message), " ", html("span", { class: "faint" }, `[${code}]`))),
    excerpts.map((position) => excerpt(kernel, part(position))),
    counter && ledger(counter),
    evidence.map((sentence) => paragraph(sentence, { class: "faint" })),
    plot !== null && gridPlot(part(plot)),
  ];
}

function showKernel(kernel) {
  const full = part(kernel.full);
  const tooMany = "The page is full, so this kernel has its verdict alone. Make one for it with `--kernel`.";
  byId("answer").replaceChildren();
  fill(byId("answer"), {}, [
    html("div", { class: "title" }, html("h2", {}, kernel.name), copyButton(`#${kernel.id}`, "kernel")),
    full !== kernel.name && html("details", { class: "faint" }, html("summary", {}, "Full name"), full),
    html("p", { class: "faint" }, kernel.about),
    html("p", { class: "headline" }, html("b", { class: kernel.verdict }, kernel.lead), " ", prose(kernel.sentence)),
    kernel.details === null ? paragraph(tooMany) : details(kernel, part(kernel.details)),
  ]);
  for (const other of page.kernels) other.link.removeAttribute("aria-current");
  kernel.link.setAttribute("aria-current", "true");
  document.title = `${kernel.name} · smemlens`;
}

// A fragment is `#kernel` or `#kernel/place`.
function followLink() {
  const [id, place] = location.hash.slice(1).split("/");
  const kernel = page.kernels.find((candidate) => candidate.id === id) ?? page.kernels[0];
  if (!kernel) return;
  showKernel(kernel);
  const row = [...document.querySelectorAll("button.row")].find((button) => encodeURIComponent(button.dataset.place) === place);
  if (row) {
    row.click();
    row.focus({ preventScroll: true });
    row.scrollIntoView();
  } else if (id) {
    byId("answer").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

function filterKernels() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const kernel of page.kernels) {
    const text = `${part(kernel.full)} ${kernel.label} ${kernel.about}`.toLowerCase();
    kernel.link.parentNode.hidden = !words.every((word) => text.includes(word));
    shown += !kernel.link.parentNode.hidden;
  }
  byId("count").textContent = shown === page.kernels.length ? "Worst first" : `${shown} of ${page.kernels.length} shown`;
}

for (const kernel of page.kernels) {
  const aside = kernel.stake ? `, est. ${kernel.stake}` : kernel.grid && `, grid ${kernel.grid}`;
  kernel.link = html("a", { href: `#${kernel.id}` }, html("b", {}, kernel.name), html("span", { class: kernel.verdict }, kernel.label), aside);
  byId("kernels").append(html("li", {}, kernel.link));
}
byId("summary").textContent = page.summary;
fill(byId("footer"), {}, [
  page.warnings.map((warning) => html("p", {}, warning)),
  page.sources_read.length > 0 && html("p", {}, `Source read from disk: ${page.sources_read.join(", ")}`),
]);
byId("filter").addEventListener("input", filterKernels);
byId("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byId("filter")) {
    event.preventDefault();
    byId("filter").focus();
  }
});
addEventListener("hashchange", followLink);
filterKernels();
followLink();
