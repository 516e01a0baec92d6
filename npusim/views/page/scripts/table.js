// The table of layers: sorting, searching, and showing one row.
const table = document.getElementById("layers");
const rows = [...table.tBodies[0].rows].sort((a, b) => a.dataset.layer - b.dataset.layer);
const search = document.getElementById("search");
const openedBySearch = new Set();

function wholeName(row) {
  return row.querySelector(".whole-name");
}

function sortText(cell) {
  return (cell.querySelector(".whole-name") ?? cell).textContent;
}

function sortBy(heading) {
  const column = heading.cellIndex;
  const isNumeric = heading.classList.contains("number");
  const before = heading.getAttribute("aria-sort");
  const descends = before ? before === "ascending" : isNumeric && column > 0;
  for (const other of heading.parentElement.cells) {
    other.removeAttribute("aria-sort");
  }
  heading.setAttribute("aria-sort", descends ? "descending" : "ascending");

  const byNumber = (a, b) => a.dataset.value - b.dataset.value;
  const byText = (a, b) => sortText(a).localeCompare(sortText(b), "en", { numeric: true });
  const order = isNumeric ? byNumber : byText;
  const direction = descends ? -1 : 1;
  table.tBodies[0].append(...[...rows].sort((a, b) => direction * order(a.cells[column], b.cells[column])));
}

// Finds the text itself, in any case: none of its characters is special.
function patternOf(text) {
  return new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu");
}

function rangeOf(element, match) {
  const range = new Range();
  range.setStart(element.firstChild, match.index);
  range.setEnd(element.firstChild, match.index + match[0].length);
  return range;
}

// Opens a name that is cut short if the match lies in the part that is cut. Returns the range to highlight.
function revealMatch(row, pattern) {
  const summary = row.querySelector("summary");
  const shown = summary && pattern.test(summary.textContent) ? summary : wholeName(row);
  if (summary && shown !== summary && !summary.parentElement.open) {
    summary.parentElement.open = true;
    openedBySearch.add(summary.parentElement);
  }
  return rangeOf(shown, pattern.exec(shown.textContent));
}

function filterRows() {
  const wanted = search.value.trim();
  const pattern = patternOf(wanted);
  const ranges = [];
  openedBySearch.forEach((details) => (details.open = false));
  openedBySearch.clear();
  for (const row of rows) {
    const isInName = pattern.test(wholeName(row).textContent);
    row.hidden = !isInName && !pattern.test(row.dataset.operator);
    if (wanted && isInName) {
      ranges.push(revealMatch(row, pattern));
    }
  }
  CSS.highlights?.set("found", new Highlight(...ranges));

  const all = `${rows.length} ${rows.length === 1 ? "layer" : "layers"}`;
  const count = rows.filter((row) => !row.hidden).length;
  document.getElementById("found").value = wanted ? `${count} of ${all}` : all;
}

function markRow(picked) {
  table.querySelector("[aria-current]")?.removeAttribute("aria-current");
  picked?.setAttribute("aria-current", "true");
}

function showRow(row) {
  if (row.hidden) {
    search.value = "";
    filterRows();
  }
  markRow(row);
  row.querySelector("details")?.setAttribute("open", "");
  row.scrollIntoView({ block: "center" });
  row.querySelector(".index a")?.focus({ preventScroll: true });
}

for (const button of table.querySelectorAll(".sort")) {
  button.addEventListener("click", () => sortBy(button.closest("th")));
}
search.addEventListener("input", filterRows);
filterRows();
