// The timeline: its buttons and keys, and picking out one layer. A run that takes no time has none.
const NARROW_MARGINS = { "margin.l": 92, "margin.r": 4, "font.size": 11 };
const CONTEXT = 0.3; // of a layer's span, which is shown on either side of it
const NARROWEST = 1e-5; // of the run, which the axis can still label
const AROUND_AN_INSTANT = 0.02; // of the run, for an operator that takes no time

// Dimming alone would not pick out a layer whose own bars are pale.
function edgeAt(time) {
  const line = { width: 1, dash: "dot" };
  return { type: "line", x0: Number(time), x1: Number(time), yref: "paper", y0: 0, y1: 1, line };
}

class Timeline {
  constructor(plot) {
    this.plot = plot;
    this.frame = document.getElementById("timeline-frame");
    this.controls = document.getElementById("timeline-controls");
    this.end = plot.layout.xaxis.range[1];
    this.picked = null;
    this.fitScreen();
    this.leaveTouchesToBrowser();
    this.wireButtons();
    this.wireKeys();
  }

  fitScreen() {
    const { margin, font } = this.plot.layout;
    const wideMargins = { "margin.l": margin.l, "margin.r": margin.r, "font.size": font.size };
    const isNarrow = matchMedia("(max-width: 760px)");
    const fit = () => Plotly.relayout(this.plot, isNarrow.matches ? NARROW_MARGINS : wideMargins);
    isNarrow.addEventListener("change", fit);
    if (isNarrow.matches) {
      fit();
    }
  }

  // Plotly would take a swipe that should scroll the page. It still gets each tap, as the click that follows it.
  leaveTouchesToBrowser() {
    this.frame.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
  }

  wireButtons() {
    this.controls.addEventListener("click", ({ target }) => {
      const { zoom, pan, step } = target.dataset;
      if (zoom || pan) {
        this.move(Number(zoom ?? 1), Number(pan ?? 0));
      } else if (step) {
        this.step(Number(step));
      } else if (target.id === "whole-run") {
        this.pick(null);
      }
    });
    this.plot.on("plotly_doubleclick", () => this.pick(null));
  }

  wireKeys() {
    const actions = {
      ArrowLeft: () => this.step(-1),
      ArrowRight: () => this.step(1),
      Enter: () => this.picked && document.getElementById("picked-row").click(),
      Escape: () => this.pick(null),
    };
    this.frame.addEventListener("keydown", (event) => {
      const isTheBrowsers = event.altKey || event.ctrlKey || event.metaKey;
      if (event.key in actions && !isTheBrowsers) {
        event.preventDefault();
        actions[event.key]();
      }
    });
  }

  // The range of that width which lies within the run, and as near to that middle as it can.
  rangeAround(middle, wantedWidth) {
    const width = Math.min(Math.max(wantedWidth, NARROWEST * this.end), this.end);
    const start = Math.min(Math.max(middle - width / 2, 0), this.end - width);
    return [start, start + width];
  }

  rangeOf(row) {
    const start = Number(row.dataset.start);
    const end = Number(row.dataset.end);
    const width = (end - start) * (1 + 2 * CONTEXT) || AROUND_AN_INSTANT * this.end;
    return this.rangeAround((start + end) / 2, width);
  }

  move(zoom, pan) {
    const [start, end] = this.plot.layout.xaxis.range;
    const width = end - start;
    Plotly.relayout(this.plot, { "xaxis.range": this.rangeAround(start + width * (0.5 + pan), width * zoom) });
  }

  step(direction) {
    const first = direction > 0 ? rows[0] : rows.at(-1);
    this.pick(this.picked ? (rows[rows.indexOf(this.picked) + direction] ?? this.picked) : first);
  }

  // Zooms to a layer and dims the others. With null, it shows the whole run again.
  pick(row) {
    this.picked = row;
    markRow(row);
    this.describe(row);
    const layer = Number(row?.dataset.layer);
    const barsOf = (trace) => trace.customdata.flatMap((owner, index) => (owner === layer ? [index] : []));
    const selectedpoints = this.plot.data.map((trace) => (row && trace.customdata ? barsOf(trace) : null));
    const layout = {
      "xaxis.range": row ? this.rangeOf(row) : [0, this.end],
      shapes: row ? [edgeAt(row.dataset.start), edgeAt(row.dataset.end)] : [],
    };
    Plotly.update(this.plot, { selectedpoints }, layout);
  }

  describe(row) {
    document.getElementById("picked").hidden = !row;
    if (row) {
      const link = document.getElementById("picked-row");
      link.href = `#${row.id}`;
      link.textContent = `Layer ${row.dataset.layer}, ${row.dataset.operator}`;
      document.getElementById("picked-name").textContent = wholeName(row).textContent;
    }
  }

  show(row) {
    this.pick(row);
    this.controls.scrollIntoView({ block: "start" });
    this.frame.focus({ preventScroll: true });
  }
}

const plot = document.getElementById("timeline");
const timeline = plot && new Timeline(plot);
