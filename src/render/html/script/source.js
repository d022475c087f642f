// The annotated source, and what a line opens to.

const KEYWORDS = "__\\w+__|auto|bool|char|const|constexpr|def|double|else|float|for|if|in|int|return|short|struct|template|unsigned|void|volatile|while";
const TOKEN = new RegExp(`(//.*|#\\s.*)|("[^"]*"|\\b\\d[\\w.]*)|\\b(${KEYWORDS})\\b`, "g");
const INSTRUCTION_TITLES = ["offset", "instruction", "requests", "wavefronts each", "of ideal", "replay", "line ← call sites"];

/** @param {string} text */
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

/** @param {Patch} patch */
function patchView({ lines, trust }) {
  const kind = (/** @type {string} */ line) => ({ "+": "added", "-": "removed", " ": "kept" })[line[0]] ?? "faint";
  return html("div", { class: "patch" },
    html("h4", {}, "The kernel's patch"),
    html("pre", {}, lines.map((line) => html("span", { class: kind(line) }, line))),
    paragraph(trust, { class: "faint" }));
}

/** @param {Line} line */
function mapsAndPatch({ now, fix }) {
  const maps = now !== null && html("div", { class: "maps" },
    bankMap("Its worst request", part(now)),
    fix && fix.after !== null && bankMap(`If you ${fix.change}`, part(fix.after)),
    paragraph("A column is a bank and a box a lane; each row takes a wavefront. An underlined box is a broadcast.", { class: "faint" }));
  return [
    html("div", { class: "beside" }, maps, fix && fix.patch !== null && patchView(part(fix.patch))),
    fix?.cautions.map((caution) => paragraph(caution)),
  ];
}

/** @param {Line} line @param {string} fragment */
function openedLine(line, fragment) {
  return html("div", { class: "opened" },
    html("div", { class: "title" }, paragraph(line.summary), copyButton(fragment, "line")),
    paragraph(line.cause),
    line.saving && paragraph(`Mending this line alone saves an estimated ${line.saving} of the time.`),
    mapsAndPatch(line),
    line.instructions.length > 0 && [html("h4", {}, "Its instructions"), table(INSTRUCTION_TITLES, line.instructions)],
    line.more > 0 && html("p", { class: "faint" }, `and ${line.more} more instructions`));
}

/** @param {Kernel} kernel @param {Row} row */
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
  const fragment = fragmentOf(kernel, line.place);
  const button = html("button", { type: "button", class: kind, "aria-expanded": false, "data-place": line.place }, cells);
  button.addEventListener("click", () => {
    const opens = button.ariaExpanded === "false";
    button.ariaExpanded = String(opens);
    if (opens) button.after(openedLine(line, fragment));
    else button.nextSibling?.remove();
    history.replaceState(null, "", opens ? fragment : fragmentOf(kernel));
  });
  return button;
}

/** @param {Kernel} kernel @param {Excerpt} excerpt */
function annotated(kernel, { file, rows, folded }) {
  const listing = (/** @type {Row[]} */ some) => html("div", { class: file ? "source" : "source offsets" },
    html("div", { class: "row head" },
      html("span", { class: "requests", title: meaning("request") }, "requests"),
      html("span", { class: "multiple", title: meaning("ideal") }, "× ideal"),
      html("span", { class: "share", title: meaning("excess") }, "excess"),
      html("span", { class: "number" }, file ? "line" : "offset")),
    some.map((row) => sourceRow(kernel, row)));
  const others = `${folded.length} ${rows.length > 0 ? "more instructions" : "instructions, none with excess"}`;
  return [
    html("h3", {}, file ?? (folded.length > 0 && rows.length > 0 ? "Instructions, the most excess first" : "Instructions")),
    rows.length > 0 && listing(rows),
    folded.length > 0 && html("details", {}, html("summary", {}, others), listing(folded)),
  ];
}
