// #layer-N leads to a layer's row, and #timeline-N to its place on the timeline. The browser's Back retraces both.
const PLACE = /^#(layer|timeline)-(\d+)$/;
const DOUBLE_CLICK_MILLISECONDS = 320; // just over Plotly's

function follow(address) {
  const [, view, layer] = PLACE.exec(address) ?? [];
  const row = rows[layer];
  if (row && view === "timeline" && timeline) {
    timeline.show(row);
  } else if (row) {
    showRow(row);
  }
}

function go(address) {
  if (location.hash !== address) {
    history.pushState(null, "", address);
  }
  follow(address);
}

document.addEventListener("click", (event) => {
  const address = event.target.closest("a")?.getAttribute("href");
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
  if (PLACE.test(address) && !opensElsewhere) {
    event.preventDefault();
    go(address);
  }
});

table.addEventListener("click", ({ target }) => {
  const row = target.closest("tr[data-start]");
  const hasOwnUse = target.closest("a, button, details") || !getSelection().isCollapsed;
  if (row && !hasOwnUse) {
    go(`#timeline-${row.dataset.layer}`);
  }
});

if (timeline) {
  // The first half of a double click must not leave the timeline.
  let pending;
  plot.on("plotly_click", ({ points }) => {
    const layer = points[0].customdata;
    clearTimeout(pending);
    if (rows[layer]) {
      pending = setTimeout(() => go(`#layer-${layer}`), DOUBLE_CLICK_MILLISECONDS);
    }
  });
  plot.on("plotly_doubleclick", () => clearTimeout(pending));
}

addEventListener("hashchange", () => follow(location.hash));
addEventListener("load", () => follow(location.hash));
