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

/** @param {Line} line */
function bankMaps({ now, fix }) {
  if (now === null) return null;
  const maps = [part(now), ...(fix && fix.after !== null ? [part(fix.after)] : [])];
  const hasBroadcast = maps.some((map) => map.phases.some((phase) => phase.cells.some(([, , , lanes]) => lanes.length > 1)));
  const key = `A column is a bank and a box a lane; each row takes a wavefront.${hasBroadcast ? " An underlined box is a broadcast." : ""}`;
  return html("div", { class: "maps" },
    bankMap("Its worst request", maps[0]),
    maps[1] && bankMap(`If you ${fix?.change}`, maps[1]),
    paragraph(key, { class: "faint" }));
}

/** @param {Line} line @param {string} fragment */
function openedLine(line, fragment) {
  return html("div", { class: "opened" },
    html("div", { class: "title" }, paragraph(line.summary), copyButton(fragment, "line")),
    paragraph(line.cause),
    line.cost && paragraph(`Est. cost of this line's conflicts: ${line.cost} of the time.`),
    bankMaps(line),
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
    history.replaceState(history.state, "", opens ? fragment : fragmentOf(kernel));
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
