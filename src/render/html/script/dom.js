// The page's data, and elements made of it. The files of this folder are joined into one script, this one first.
"use strict";

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {Page} */
const page = JSON.parse(byId("data").textContent ?? "");

/** @template T @param {Part<T>} position */
function part(position) {
  return /** @type {T} */ (page.parts[position]);
}

/**
 * Strings among the children become text nodes, so nothing from a report is parsed as markup.
 * @template {Element} T @param {T} node @param {Attributes} attributes @param {Child[]} children
 */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  for (const child of children) {
    if (Array.isArray(child)) fill(node, {}, child);
    else if (child instanceof Node) node.append(child);
    else if (child || child === 0) node.append(String(child));
  }
  return node;
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} word */
function meaning(word) {
  return byId(`word-${word}`).textContent ?? "";
}

/** Each term shows its meaning under the pointer. @param {string} text */
function withTerms(text) {
  const pieces = text.split(/\b(wavefronts?|excess|waves?)\b/);
  return pieces.map((piece, n) => (n % 2 ? html("abbr", { title: meaning(piece.replace(/(?<!s)s$/, "")) }, piece) : piece));
}

/** @param {string} text */
function prose(text) {
  return text.split("`").map((piece, n) => (n % 2 ? html("code", {}, piece) : withTerms(piece)));
}

/** @param {string | null} text @param {Attributes} attributes */
function paragraph(text, attributes = {}) {
  return text && html("p", attributes, prose(text));
}

/** @param {string[]} titles @param {string[][]} rows */
function table(titles, rows) {
  const cells = (/** @type {string[]} */ row) => row.map((cell, n) => html("td", { "data-title": titles[n] }, cell));
  return html("table", {},
    html("tr", { class: "titles" }, titles.map((title) => html("th", {}, title))),
    rows.map((row) => html("tr", {}, cells(row))));
}

/** @param {HTMLElement} node @param {number} level */
function heated(node, level) {
  const heat = page.heat[level];
  node.style.background = `rgb(${heat.rgb})`;
  node.style.color = heat.dark ? "#fff" : "#1c2026";
  return node;
}

/** A fragment is `#kernel` or `#kernel/place`. @param {Kernel} kernel @param {string} [place] */
function fragmentOf(kernel, place) {
  return place === undefined ? `#${kernel.id}` : `#${kernel.id}/${encodeURIComponent(place)}`;
}

/** The button says how it went. @param {string} text @param {HTMLElement} button @param {string} onFailure */
async function copyText(text, button, onFailure) {
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    button.textContent = onFailure;
  }
}

/** @param {string} fragment @param {string} what */
function copyButton(fragment, what) {
  const button = html("button", { type: "button", class: "copy", "aria-label": `Copy a link to this ${what}` }, "Copy link");
  button.addEventListener("click", () => {
    history.replaceState(history.state, "", fragment);
    copyText(location.href, button, "Link is in the address bar");
  });
  return button;
}
