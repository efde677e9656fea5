// What the theme leaves undone on a narrow screen, in the search, and in the install command.
document.addEventListener("DOMContentLoaded", async () => {
  completeWheelAddress();
  tidySearchSnippets();
  wrapPrintedSentences();
  await window.MathJax?.startup?.promise;
  fitWideContent();
});

// Only the browser knows for certain where the site is hosted.
function completeWheelAddress() {
  const link = document.querySelector("a.wheel");
  const command = document.querySelector(".install pre");
  if (link) command.textContent = command.textContent.replace(/".*\.whl"/, () => `"${link.href}"`);
}

// Sphinx cuts its snippets from a page's raw text, TeX and code included.
function tidySearchSnippets() {
  if (typeof Search === "undefined") return;
  // A page that was opened from disk may not fetch the others.
  DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = location.protocol !== "file:";
  const toText = Search.htmlToText;
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    page.querySelectorAll(".cell_input, summary, .onlyprint").forEach((node) => node.remove());
    for (const formula of page.querySelectorAll(".math")) {
      const tex = formula.textContent.trim().slice(2, -2);
      const plain = tex.replace(/\\([A-Z]{2,})/g, "$1");
      formula.replaceWith(/[\\^_{]/.test(plain) ? "…" : plain);
    }
    return toText(page.documentElement.outerHTML, anchor);
  };
}

// A number that is cut short reads as another number. Only text set out in columns must not wrap.
function wrapPrintedSentences() {
  for (const output of document.querySelectorAll(".output.stream pre"))
    output.classList.toggle("sentences", !output.textContent.includes("  "));
}

// MathJax 3 cannot break lines, and a formula with its end cut off reads as another formula.
function fitWideContent() {
  const SMALLEST = 67; // Per cent. It leaves letters of nearly 11 px.
  const overflows = (box) => box.scrollWidth > box.clientWidth + 1;
  const fit = (box) => {
    box.classList.remove("scrolls");
    if (box.matches(".math")) {
      box.style.removeProperty("--fit");
      for (let size = 97; overflows(box) && size >= SMALLEST; size -= 3)
        box.style.setProperty("--fit", size / 100);
    }
    box.classList.toggle("scrolls", overflows(box));
  };
  const boxes = document.querySelectorAll(
    "article :is(div.math, .pst-scrollable-table-container, .text_html:has(table), .output pre)",
  );
  const observer = new ResizeObserver((changes) =>
    requestAnimationFrame(() => changes.forEach(({ target }) => fit(target))),
  );
  boxes.forEach((box) => observer.observe(box));
  document.fonts.addEventListener("loadingdone", () => boxes.forEach(fit));
}
