// The answer for one kernel.

/** Its code opens to the finding's manual page. @param {Note} note */
function noteView({ code, message }) {
  const manual = html("details", { class: "manual" },
    html("summary", {}, `What ${code} means`),
    page.manual[code].map((text) => paragraph(text)));
  return [paragraph(message), manual];
}

/** @param {Kernel} kernel @param {Details} details */
function detailsView(kernel, details) {
  const { alerts, worst, inferred, notes, excerpts, ledger, evidence, plot } = details;
  const link = worst && html("a", { id: "worst", href: fragmentOf(kernel, worst.place) }, worst.place);
  return [
    alerts.map((alert) => html("div", { class: "notice" }, noteView(alert))),
    worst && html("p", {}, link, ": ", prose(`${worst.summary} ${worst.cause ?? ""}`)),
    fixBox(details),
    paragraph(inferred, { class: "notice" }),
    notes.map(noteView),
    excerpts.map((position) => annotated(kernel, part(position))),
    ledger && ledgerBar(ledger),
    evidence.map((sentence) => paragraph(sentence, { class: "faint" })),
    plot !== null && gridPlot(part(plot)),
  ];
}

/** @param {Kernel} kernel */
function showKernel(kernel) {
  const answer = byId("answer");
  const full = part(kernel.full);
  const tooMany = "The page is full, so this kernel has its verdict alone. Make one for it with `--kernel`.";
  answer.replaceChildren();
  fill(answer, {}, [
    html("button", { type: "button", id: "to-list" }, "↑ All kernels"),
    html("div", { class: "title" }, html("h2", {}, kernel.name), copyButton(fragmentOf(kernel), "kernel")),
    full !== kernel.name && html("details", { class: "faint" }, html("summary", {}, "Full name"), full),
    html("p", { class: "faint" }, kernel.about),
    html("p", { class: "headline" }, html("b", { class: kernel.verdict }, kernel.lead), " ", prose(kernel.sentence)),
    paragraph(kernel.code),
    paragraph(kernel.application),
    kernel.details === null ? paragraph(tooMany) : detailsView(kernel, part(kernel.details)),
  ]);
  byId("to-list").addEventListener("click", focusList);
  document.title = `${kernel.name} · smemlens`;
}

/** Returns its row, if the kernel has it. @param {string} place */
function openLine(place) {
  const rows = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("button.row"));
  const row = [...rows].find((button) => button.dataset.place === place);
  row?.closest("details")?.setAttribute("open", "");
  row?.click();
  return row;
}

/** @param {Application} application */
function applicationView({ graphs, unprofiled, advice }) {
  return [
    html("h3", {}, "The rest of the application"),
    paragraph(graphs),
    unprofiled.length > 0 && [
      paragraph("Heavy kernels in the Nsight Systems export that ncu has not profiled yet:"),
      table(["kernel", "of kernel time", "launches"], unprofiled),
    ],
    paragraph(advice),
  ];
}
