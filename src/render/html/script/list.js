// The list of kernels. Tab stops in it once, and the arrow keys move within it.

const filter = /** @type {HTMLInputElement} */ (byId("filter"));
const order = /** @type {HTMLSelectElement} */ (byId("order"));

const entries = page.kernels.map((kernel) => {
  const link = html("a", { href: fragmentOf(kernel), tabindex: -1 },
    html("b", {}, kernel.name),
    html("span", { class: kernel.verdict }, kernel.label),
    kernel.stake && `, ${kernel.stake}`,
    html("small", {}, kernel.origin));
  const words = [kernel.name, part(kernel.full), `${kernel.label},`, kernel.stake, kernel.origin, kernel.about];
  return { kernel, link, item: html("li", {}, link), text: words.join(" ").toLowerCase() };
});

/** @typedef {(typeof entries)[number]} Entry */

/** As they are sorted now. @type {Entry[]} */
let sorted = entries;

function shownEntries() {
  return sorted.filter((entry) => !entry.item.hidden);
}

/** @param {Entry | undefined} stop */
function makeTabStop(stop) {
  byId("kernels").querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
  stop?.link.setAttribute("tabindex", "0");
}

function filterKernels() {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const entry of entries) entry.item.hidden = !words.every((word) => entry.text.includes(word));
  const shown = shownEntries();
  byId("count").textContent = shown.length === entries.length ? `${entries.length} in the list` : `${shown.length} of ${entries.length} shown`;
  makeTabStop(shown.find((entry) => entry.link.ariaCurrent) ?? shown[0]);
}

function bestMatch() {
  const shown = shownEntries();
  return shown.find(({ kernel }) => [kernel.name, part(kernel.full)].includes(filter.value.trim())) ?? shown[0];
}

function sortKernels() {
  const key = order.value;
  if (key === "name") {
    sorted = entries.toSorted((a, b) => a.kernel.name.localeCompare(b.kernel.name, "en", { numeric: true }));
  } else if (key === "saving" || key === "excess" || key === "time") {
    sorted = entries.toSorted((a, b) => (b.kernel.order[key] ?? -1) - (a.kernel.order[key] ?? -1));
  } else {
    sorted = entries;
  }
  byId("kernels").replaceChildren();
  fill(byId("kernels"), {}, sorted.map((entry) => entry.item));
}

/** Scrolls the list alone, since on a narrow screen the answer lies below it. @param {Entry} current */
function markCurrent(current) {
  for (const entry of entries) entry.link.ariaCurrent = entry === current ? "true" : null;
  if (current.item.hidden) filter.value = "";
  filterKernels();
  const [list, item] = [byId("kernels"), current.item].map((node) => node.getBoundingClientRect());
  if (item.top < list.top || item.bottom > Math.min(list.bottom, innerHeight)) {
    byId("kernels").scrollTop += item.top - list.top - Math.max(0, (list.height - item.height) / 3);
  }
}

/** @param {KeyboardEvent} event */
function moveInList(event) {
  const shown = shownEntries();
  const now = shown.findIndex((entry) => entry.link === event.target);
  const next = { ArrowDown: now + 1, ArrowUp: now - 1, Home: 0, End: shown.length - 1 }[event.key];
  if (next === undefined || (event.target === filter && event.key !== "ArrowDown")) return;
  event.preventDefault();
  if (!shown[next]) return;
  makeTabStop(shown[next]);
  shown[next].link.focus();
}

filter.addEventListener("input", filterKernels);
filter.addEventListener("keydown", (event) => {
  if (event.key === "Enter") bestMatch()?.link.click();
  else moveInList(event);
});
order.addEventListener("change", sortKernels);
byId("kernels").addEventListener("keydown", moveInList);
