// The Fix box: the layouts that help, and the patch of `smemlens fix` or its reason for giving none.

/** @param {string[]} cautions */
function cautionList(cautions) {
  return cautions.length > 0 && html("ul", {}, cautions.map((caution) => html("li", {}, prose(caution))));
}

/** @param {Fix} fix @param {string} lead */
function fixView({ text, cautions }, lead) {
  return [html("p", {}, html("b", {}, lead), " ", prose(text)), cautionList(cautions)];
}

/** @param {string} line */
function diffLineKind(line) {
  if (/^(--- |\+\+\+ |@@ )/.test(line)) return "faint";
  return { "+": "added", "-": "removed" }[line[0]] ?? "kept";
}

/** The buttons take the diff from the page's data, since text that is selected loses tabs and line endings. @param {Patch} patch */
function patchButtons({ diff, diff_base64: encoded }) {
  const bytes = encoded === undefined ? diff : Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
  const file = URL.createObjectURL(new Blob([bytes], { type: "text/x-diff" }));
  const download = html("a", { class: "copy", href: file, download: "smemlens.patch" }, "Download");
  // The clipboard holds only text, and would spoil the diff of a file that is not UTF-8.
  if (encoded !== undefined) return download;
  const copy = html("button", { type: "button", class: "copy", "aria-label": "Copy the patch" }, "Copy");
  copy.addEventListener("click", () => copyText(diff, copy, "Cannot copy; download it"));
  return [copy, " ", download];
}

/** @param {Patch} patch */
function patchView(patch) {
  const lines = patch.diff.replace(/\n$/, "").split("\n");
  return html("div", { class: "patch" },
    html("div", { class: "title" }, html("p", {}, html("b", {}, "Patch:"), " ", prose(patch.change)), html("span", { class: "buttons" }, patchButtons(patch))),
    html("pre", {}, lines.map((line) => html("span", { class: diffLineKind(line) }, `${line}\n`))),
    paragraph(`${patch.trust} Apply it with \`git apply\`, in the folder where this page was made.`, { class: "faint" }),
    cautionList(patch.cautions));
}

/** @param {Details} details */
function fixBox({ fixes, together, patch, unpatched }) {
  const others = fixes.flatMap((alternatives) => alternatives.slice(1));
  return (fixes.length > 0 || unpatched.length > 0) && html("div", { class: "fix" },
    fixes.map(([best]) => fixView(best, "Fix:")),
    paragraph(together),
    others.length > 0 && html("details", {}, html("summary", {}, "Other layouts"), others.map((fix) => fixView(fix, "or:"))),
    patch !== null && patchView(part(patch)),
    unpatched.map((reason) => html("p", { class: "unpatched" }, html("code", {}, "smemlens fix"), ": ", prose(reason))));
}
