// The bank maps, the ledger's bar and the plot.

/** @param {Cell} cell */
function bankCell([bank, span, depth, lanes, heat]) {
  const cell = html("span", { title: `bank ${bank}: lane ${lanes.join(", ")}` }, lanes[0]);
  cell.classList.toggle("broadcast", lanes.length > 1);
  cell.style.gridArea = `${depth + 2} / ${bank + 1} / span 1 / span ${span}`;
  return heated(cell, heat);
}

/** @param {string} title @param {BankMap} map */
function bankMap(title, map) {
  const phases = map.phases.map((phase) => {
    const banks = Array.from({ length: map.banks }, (_, bank) => html("span", { class: "bank" }, bank));
    const grid = html("div", { class: "banks", role: "img", "aria-label": phase.title }, banks, phase.cells.map(bankCell));
    grid.style.gridTemplateColumns = `repeat(${map.banks}, minmax(0, 1fr))`;
    return html("div", { class: "phase" }, html("p", { class: "faint" }, phase.title), grid);
  });
  return [html("h4", {}, prose(`${title}: ${map.total}`)), phases];
}

/** @param {Ledger} ledger */
function ledgerBar({ title, entries }) {
  const segments = entries.filter((entry) => entry.share > 0).map((entry) => {
    const segment = html("span", { class: entry.kind });
    segment.style.flex = `${entry.share} 1 0`;
    return segment;
  });
  return html("section", {},
    html("h3", {}, title),
    segments.length > 0 && html("div", { class: "bar", "aria-hidden": true }, segments),
    entries.map((entry) => html("p", {}, html("span", { class: `swatch ${entry.kind}` }), html("b", {}, entry.count), " ", entry.words)));
}

/** Of the plot's font, in pixels. */
const CHARACTER_WIDTH = 6.7;

/** It is drawn for the width that it gets, since scaled down its labels cannot be read. @param {Plot} plot @param {number} room */
function plotPicture(plot, room) {
  const widest = (/** @type {Tick[]} */ ticks) => Math.max(...ticks.map(([, label]) => label.length)) * CHARACTER_WIDTH;
  const width = Math.min(room, 700);
  const left = widest(plot.up) + 12;
  const inner = width - left - widest(plot.across) / 2 - 6;
  const x = (/** @type {number} */ place) => left + place * inner;
  const y = (/** @type {number} */ place) => 230 - place * 220;
  const points = (/** @type {Spot[]} */ series) => series.map(([across, up]) => `${x(across)},${y(up)}`).join(" ");
  const step = Math.ceil(((widest(plot.across) + 8) * (plot.across.length - 1)) / inner);
  const labelled = plot.across.filter((_, n) => (plot.across.length - 1 - n) % step === 0);
  return svg("svg", { viewBox: `0 0 ${width} 270`, width, role: "img", "aria-label": plot.titles.join("; ") },
    svg("polygon", { class: "range", points: points([...plot.high, ...plot.low.toReversed()]) }),
    plot.up.map(([place, label]) => [
      svg("line", { class: "rule", x1: x(0), x2: x(1), y1: y(place), y2: y(place) }),
      svg("text", { x: x(0) - 10, y: y(place) + 4, "text-anchor": "end" }, label),
    ]),
    labelled.map(([place, label]) => svg("text", { x: x(place), y: y(0) + 19, "text-anchor": "middle" }, label)),
    svg("text", { x: x(0.5), y: y(0) + 35, "text-anchor": "middle" }, "blocks"),
    svg("polyline", { class: "model", points: points(plot.model) }),
    svg("polyline", { class: "from-addresses", points: points(plot.addresses) }),
    plot.counter.map(([across, up], n) => svg("circle", { cx: x(across), cy: y(up), r: 4.5 }, svg("title", {}, plot.titles[n]))));
}

/** Names only the series that the plot has. @param {Plot} plot */
function plotKey({ addresses, model }) {
  return html("p", { class: "faint key" }, "Dots: ncu's counter, measured.",
    addresses.length > 1 && [" ", html("b", { class: "address-conflicts" }, "Thick line"), ": from addresses."],
    model.length > 1 && [" ", html("b", { class: "counter-only" }, "Thin line and band"), ": with other traffic, an estimate and its range."]);
}

/** It is drawn again whenever its width changes. @param {Plot} plot */
function gridPlot(plot) {
  const frame = html("div", { class: "plot" }, plotPicture(plot, byId("answer").clientWidth));
  const redraw = () => frame.isConnected && frame.clientWidth > 0 && frame.replaceChildren(plotPicture(plot, frame.clientWidth));
  new ResizeObserver(redraw).observe(frame);
  return html("section", {}, html("h3", {}, "Conflicts by grid size"), frame, plotKey(plot));
}
