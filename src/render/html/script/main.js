// Links, and what belongs to the whole page.

const THEME_KEY = "smemlens-theme";

function focusAnswer() {
  byId("answer").focus({ preventScroll: true });
  const isBelowList = byId("answer").offsetTop > byId("kernels").offsetTop + byId("kernels").offsetHeight;
  if (isBelowList) byId("main").scrollIntoView();
  else scrollTo(0, 0);
}

/** Offers the launches of the function that the link names. @param {string} id */
function showUnknownLink(id) {
  const functionOf = (/** @type {string} */ link) => link.split("-")[0];
  const alike = page.kernels.filter((kernel) => functionOf(kernel.id) === functionOf(id)).slice(0, 20);
  const offer = (/** @type {Kernel} */ kernel) => html("li", {}, html("a", { href: fragmentOf(kernel) }, `${kernel.name}, ${kernel.origin}`));
  byId("answer").replaceChildren(html("div", { class: "notice", role: "alert" },
    paragraph("This page does not have the launch that the link names. It may have been made again from other inputs."),
    alike.length > 0 ? [paragraph("It has these of that name:"), html("ul", {}, alike.map(offer))] : paragraph("Choose one from the list.")));
  for (const entry of entries) entry.link.ariaCurrent = null;
  document.title = "smemlens";
}

/** An input may have moved to another folder, which the last part of a link stands for. @param {string} id */
function linkedEntry(id) {
  const launchOf = (/** @type {string} */ link) => link.slice(0, link.lastIndexOf("-"));
  const alike = entries.filter((entry) => launchOf(entry.kernel.id) === launchOf(id));
  return alike.length === 1 ? alike[0] : alike.find((entry) => entry.kernel.id === id);
}

/** Chat programs and browsers differ in which characters of a link they encode. @param {string} text */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function followLink() {
  const isRestored = restoreList();
  const [id, place] = decoded(location.hash.slice(1)).split("/");
  const entry = id ? linkedEntry(id) : entries[0];
  if (!entry) {
    if (id) showUnknownLink(id);
    return;
  }
  showKernel(entry.kernel);
  markCurrent(entry);
  if (!isRestored) {
    reveal(entry);
    saveList();
  }
  const row = place && openLine(place);
  if (row) {
    row.focus({ preventScroll: true });
    row.scrollIntoView();
  } else if (id) {
    if (place) byId("answer").prepend(html("p", { class: "notice", role: "alert" }, "This kernel does not have the line that the link names."));
    focusAnswer();
  }
}

/** A link to where the address already points changes no hash, so it is followed here. @param {MouseEvent} event */
function followSameLink(event) {
  const link = event.target instanceof Element && event.target.closest("a");
  if (link && !link.download && link.hash === location.hash && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    followLink();
  }
}

function switchTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, style.colorScheme));
}

/** A browser may deny a local file its storage, and the page then works without. @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // The theme then lasts until the page is closed.
  }
}

/** Paper cannot be clicked. */
function openWorstLine() {
  const worst = document.getElementById("worst");
  if (worst && !document.querySelector(".opened")) openLine(worst.textContent ?? "");
}

byId("summary").textContent = page.summary;
if (page.faults.length > 0) {
  byId("main").prepend(html("div", { id: "faults", class: "notice" },
    html("b", {}, "This page may not show all of the run."),
    page.faults.map((fault) => html("p", {}, fault))));
}
fill(byId("application"), {}, [page.application && applicationView(page.application)]);
fill(byId("footer"), {}, [
  page.warnings.map((warning) => html("p", {}, warning)),
  page.sourcesRead.length > 0 && html("p", {}, `Source read from disk: ${page.sourcesRead.join(", ")}`),
]);
byId("skip").addEventListener("click", focusAnswer);
byId("theme").addEventListener("click", switchTheme);
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== filter) {
    event.preventDefault();
    filter.focus();
  }
});
addEventListener("click", followSameLink);
addEventListener("hashchange", followLink);
addEventListener("beforeprint", openWorstLine);
withStorage((storage) => (document.documentElement.style.colorScheme = storage.getItem(THEME_KEY) ?? ""));
followLink();
