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

/** A kernel of exactly the typed name comes first, then one of that function, and then the first that is shown. */
function bestMatch() {
  const [shown, typed] = [shownEntries(), filter.value.trim().toLowerCase()];
  const namesOf = (/** @type {Entry} */ { kernel }) => [kernel.name, part(kernel.full)].map((name) => name.toLowerCase());
  const functionOf = (/** @type {string} */ name) => name.split("<")[0].split("::").at(-1);
  return shown.find((entry) => namesOf(entry).includes(typed))
    ?? shown.find((entry) => namesOf(entry).map(functionOf).includes(typed))
    ?? shown[0];
}

/** Keeps the state of the list in the browser's history, for Back and for a reload. */
function saveList() {
  history.replaceState({ filter: filter.value, order: order.value, top: byId("kernels").scrollTop }, "");
}

/** A new entry of the history has no state yet, and keeps the list as it is. */
function restoreList() {
  const saved = history.state;
  if (saved) [filter.value, order.value] = [saved.filter, saved.order];
  sortKernels();
  filterKernels();
  if (saved) byId("kernels").scrollTop = saved.top;
  return Boolean(saved);
}

/** On a narrow screen the list lies above the answer, and may be far out of view. */
function focusList() {
  scrollTo(0, 0);
  entries.find((entry) => entry.link.ariaCurrent)?.link.focus();
}

function sortKernels() {
  const key = order.value;
  if (key === "name") {
    sorted = entries.toSorted((a, b) => a.kernel.name.localeCompare(b.kernel.name, "en", { numeric: true }));
  } else if (key === "cost" || key === "excess" || key === "time") {
    sorted = entries.toSorted((a, b) => (b.kernel.order[key] ?? -1) - (a.kernel.order[key] ?? -1));
  } else {
    sorted = entries;
  }
  const list = byId("kernels");
  if (sorted.every((entry, n) => entry.item.parentNode && entry.item.nextSibling === (sorted[n + 1]?.item ?? null))) return;
  list.replaceChildren();
  fill(list, {}, sorted.map((entry) => entry.item));
}

/** @param {Entry} current */
function markCurrent(current) {
  for (const entry of entries) entry.link.ariaCurrent = entry === current ? "true" : null;
  filterKernels();
}

/** Scrolls the list alone, since on a narrow screen the answer lies below it. @param {Entry} current */
function reveal(current) {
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
filter.addEventListener("input", saveList);
order.addEventListener("change", saveList);
// Browsers limit how often the history may change, so the position is saved only when scrolling ends or a link is followed.
byId("kernels").addEventListener("scrollend", saveList);
byId("kernels").addEventListener("click", saveList);
byId("kernels").addEventListener("keydown", moveInList);
