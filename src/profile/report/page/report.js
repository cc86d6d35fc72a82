// Draws the report from the JSON that html.cpp embeds. The program's text only ever becomes text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

const COLOURS = ["#3b6fb6", "#c8641b", "#2a8a6b", "#8d55b0", "#b8435c", "#7a7a1f", "#2688a3", "#85604a"];
const SOURCE_CONTEXT = 3; // lines shown around each that has counters

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function styled(made, style) {
  Object.assign(made.style, style);
  return made;
}

const number = (value) => value.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const compact = new Intl.NumberFormat("en-US", { notation: "compact" }).format;
const ratio = (part, whole) => (whole ? (part / whole).toFixed(1) : "");
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
const colourOf = (site) => COLOURS[site % COLOURS.length];
const placeOf = (place) => (place.file ? `${place.file.split("/").pop()}:${place.line}` : place.function);
const anchorOf = (file, line) => `line-${data.sources.findIndex((source) => source.path === file)}-${line}`;
const describeSite = (site) => (placeOf(site) ? `${site.kernel} at ${placeOf(site)}` : site.kernel);

function duration(microseconds, digits = 3) {
  const [scale, unit] = [[1e6, "s"], [1e3, "ms"]].find(([least]) => microseconds >= least) ?? [1, "µs"];
  return `${Number((microseconds / scale).toPrecision(digits))} ${unit}`;
}

function showTip(event, text) {
  const tip = byId("tip");
  tip.hidden = !text;
  tip.textContent = text;
  const left = Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8);
  styled(tip, { left: `${left}px`, top: `${event.clientY + 16}px` });
}

function drawHeader() {
  document.title = `margay profile: ${data.title}`;
  byId("title").textContent = data.title;
  const figures = [[duration(data.estimated_us), data.label], [number(data.grids), "grids"]];
  if (data.children) {
    figures.push([number(data.children), "launched on the device"]);
    figures.push([number(data.most_pending), `pending at most, of ${number(data.pending_limit)}`]);
  }
  for (const [value, label] of figures) {
    byId("figures").append(element("div", {}, element("b", {}, value), element("small", {}, label)));
  }
  for (const note of data.notes) byId("warnings").append(element("p", {}, `Warning: ${note.message}`));
}

function drawAdvice() {
  if (!data.advice.length) byId("advice").append("None: no change to a launch would save a fifth of the time.");
  for (const advice of data.advice) {
    const share = advice.estimated_us / data.estimated_us;
    byId("advice").append(element("article", {},
      element("span", { className: "gain" }, `${duration(advice.estimated_us)}, ${(1 / share).toFixed(1)}× as fast`),
      element("b", {}, advice.action),
      element("div", { className: "meter" }, styled(element("div"), { width: `${100 * share}%` })),
      element("p", {}, element("a", { href: `#${anchorOf(advice.file, advice.line)}` }, placeOf(advice)), ": ",
        ...advice.message.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part))),
      element("pre", {}, advice.sketch)));
  }
}

// An icicle chart: each fold lies under the one that launched it.
function drawTree() {
  const ROW = 26;
  const root = { children: [], grids: 0, instructions: 0 };
  const folds = [root, ...data.tree.map((fold) => ({ ...fold, children: [] }))];
  for (const fold of folds.slice(1)) folds[fold.parent].children.push(fold);
  let focus = root;

  function box(fold, level, left, width) {
    let label = "host";
    let title = "Show the whole tree";
    if (fold !== root) {
      const site = data.sites[fold.site];
      const depths = [...new Set(fold.depths)].map(number).join(" to ");
      label = `${number(fold.grids)} × ${describeSite(site)}`;
      title = `${label}\n${site.stream} stream, depth ${depths}\n${counted(fold.instructions, "warp instruction")}`;
    }
    const zoom = () => {
      focus = fold;
      draw();
    };
    return styled(element("button", { title, onclick: zoom }, label), {
      top: `${level * ROW}px`,
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      background: fold === root ? "#656d76" : colourOf(fold.site),
    });
  }

  function draw() {
    const measure = byId("measure").value;
    for (const fold of [...folds].reverse()) {
      fold.weight = fold.children.reduce((sum, child) => sum + child.weight, fold[measure]);
    }
    const boxes = [];
    let levels = 0;
    const place = (fold, level, left, width) => {
      boxes.push(box(fold, level, left, width));
      levels = Math.max(levels, level + 1);
      for (const child of fold.children) {
        const share = (width * child.weight) / (fold.weight || 1);
        place(child, level + 1, left, share);
        left += share;
      }
    };
    const ancestors = [];
    for (let fold = focus; fold !== root; fold = folds[fold.parent]) ancestors.unshift(folds[fold.parent]);
    ancestors.forEach((fold, level) => boxes.push(box(fold, level, 0, 1)));
    place(focus, ancestors.length, 0, 1);
    styled(byId("tree"), { height: `${levels * ROW}px` }).replaceChildren(...boxes);
  }

  byId("measure").onchange = draw;
  draw();
}

function drawSizes() {
  const HEIGHT = 64;
  data.sites.forEach((site, index) => {
    if (site.stream === "host" || !site.launches) return;
    const histogram = element("div", { className: "histogram" });
    for (let bits = site.sizes.findIndex((count) => count > 0); bits < site.sizes.length; ++bits) {
      const least = Math.floor(2 ** (bits - 1));
      const count = site.sizes[bits];
      const bar = styled(element("i"), { height: `${1 + (HEIGHT * count) / largest(site.sizes)}px`, background: count ? colourOf(index) : "" });
      const title = `${counted(count, "grid")} with work for ${number(least)} to ${number(2 ** bits - 1)} threads`;
      histogram.append(element("div", { title }, count ? compact(count) : "", bar, `${compact(least)}+`));
    }
    byId("sizes").append(element("figure", {}, histogram, element("figcaption", { className: "faint" }, describeSite(site))));
  });
  if (!data.children) byId("sizes").append("No grid was launched on the device.");
}

class Timeline {
  static AXIS = 20;
  static PENDING = 56;
  static TALLEST = 220;

  constructor(canvas) {
    this.canvas = canvas;
    this.bars = data.bars.map(([site, row, start, end, blocks, threads, depth]) => ({ site, row, start, end, blocks, threads, depth }));
    const rows = 1 + largest(this.bars.map((bar) => bar.row));
    this.rowHeight = Math.min(14, Timeline.TALLEST / rows);
    this.barsEnd = Timeline.AXIS + rows * this.rowHeight + 6;
    this.height = this.barsEnd + (data.children ? Timeline.PENDING + 18 : 0);
    this.dragFrom = null;

    canvas.onpointerdown = (event) => (this.dragFrom = event.offsetX);
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerup = (event) => this.endDrag(event.offsetX);
    canvas.onpointerleave = (event) => {
      this.endDrag(event.offsetX);
      showTip(event, "");
    };
    canvas.ondblclick = () => this.show(0, data.estimated_us || 1);
    addEventListener("resize", () => this.draw());
    canvas.ondblclick();
  }

  x(time) {
    return ((time - this.from) / (this.to - this.from)) * this.width;
  }

  time(x) {
    return this.from + (Math.max(0, Math.min(this.width, x)) / this.width) * (this.to - this.from);
  }

  show(from, to) {
    Object.assign(this, { from, to });
    this.draw();
  }

  endDrag(x) {
    const from = this.dragFrom;
    this.dragFrom = null;
    if (from !== null && Math.abs(x - from) > 4) this.show(this.time(Math.min(from, x)), this.time(Math.max(from, x)));
  }

  move(event) {
    if (this.dragFrom !== null) {
      this.draw();
      this.pen.fillStyle = "#8884";
      this.pen.fillRect(this.dragFrom, 0, event.offsetX - this.dragFrom, this.height);
      return;
    }
    const row = Math.floor((event.offsetY - Timeline.AXIS) / this.rowHeight);
    const [early, late] = [this.time(event.offsetX - 2), this.time(event.offsetX + 2)];
    const bar = this.bars.find((each) => each.row === row && each.start <= late && each.end >= early);
    const shape = bar && `${counted(bar.blocks, "block")} of ${counted(bar.threads, "thread")}, depth ${bar.depth}`;
    showTip(event, bar ? `${describeSite(data.sites[bar.site])}\n${shape}\n${duration(bar.end - bar.start)}` : "");
  }

  draw() {
    this.width = this.canvas.clientWidth;
    styled(this.canvas, { height: `${this.height}px` });
    Object.assign(this.canvas, { width: this.width * devicePixelRatio, height: this.height * devicePixelRatio });
    this.pen = this.canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = "11px system-ui, sans-serif";
    this.drawAxis();
    for (const bar of this.bars) {
      if (bar.end < this.from || bar.start > this.to) continue;
      const [left, right] = [Math.max(0, this.x(bar.start)), Math.min(this.width, this.x(bar.end))];
      this.pen.fillStyle = colourOf(bar.site);
      this.pen.fillRect(left, Timeline.AXIS + bar.row * this.rowHeight, Math.max(1, right - left), Math.max(1, this.rowHeight - 1));
    }
    if (data.children) this.drawPending();
  }

  paint(name) {
    this.pen.fillStyle = getComputedStyle(document.body).getPropertyValue(name);
  }

  drawAxis() {
    const rough = (this.to - this.from) / 8;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
    for (let tick = Math.ceil(this.from / step); tick * step < this.to; ++tick) {
      this.paint("--rule");
      this.pen.fillRect(this.x(tick * step), 0, 1, this.height);
      this.paint("--faint");
      const label = duration(tick * step, 8);
      const left = this.x(tick * step) + 4;
      if (left + this.pen.measureText(label).width < this.width) this.pen.fillText(label, left, 11);
    }
  }

  drawPending() {
    const y = (count) => this.height - (Timeline.PENDING * count) / Math.max(data.most_pending, data.pending_limit);
    this.pen.fillStyle = "#8a93a099";
    this.pen.beginPath();
    let level = this.height;
    for (const [time, count] of data.pending) {
      this.pen.lineTo(this.x(time), level);
      level = y(count);
      this.pen.lineTo(this.x(time), level);
    }
    this.pen.fill();
    this.paint("--bad");
    this.pen.fillRect(0, y(data.pending_limit), this.width, 1);
    this.pen.fillText(`pending launches, against the limit of ${number(data.pending_limit)}`, 4, this.barsEnd + 13);
  }
}

function drawTimeline() {
  new Timeline(byId("timeline"));
  if (data.bars.length < data.grids) byId("timeline-note").append(`; a sample of ${counted(data.bars.length, "grid")}`);
  data.sites.forEach((site, index) => {
    if (site.launches) byId("legend").append(element("span", {}, styled(element("i"), { background: colourOf(index) }), describeSite(site)));
  });
}

const plain = (name) => (counters) => (counters[name] ? number(counters[name]) : "");
const COLUMNS = [
  ["warp instructions", plain("warp_instructions")],
  ["active lanes", (counters) => ratio(counters.thread_instructions, counters.warp_instructions)],
  ["divergent branches", plain("divergent_branches")],
  ["sectors/\u200brequest", (counters) => ratio(counters.sectors, counters.global_requests)],
  ["bank conflicts", plain("bank_conflicts")],
  ["atomics", plain("atomics")],
  ["barriers", plain("barriers")],
  ["grid syncs", plain("grid_syncs")],
  ["bulk bytes", plain("bulk_copy_bytes")],
  ["wgmma operations", plain("warpgroup_operations")],
];
const headings = (columns) => columns.map(([name]) => element("th", {}, name));
const cells = (columns, counters) => columns.map(([, text]) => element("td", {}, counters ? text(counters) : ""));

function drawKernels() {
  const occupancy = (kernel) => `${kernel.registers_estimated ? "about " : ""}${Math.round(100 * kernel.occupancy)}%`;
  const columns = [["kernel", (kernel) => kernel.name], ["possible occupancy", occupancy], ...COLUMNS];
  const kernels = [...data.kernels].sort((a, b) => b.warp_instructions - a.warp_instructions);
  byId("kernels").append(element("tr", {}, ...headings(columns)));
  for (const kernel of kernels) byId("kernels").append(element("tr", {}, ...cells(columns, kernel)));
}

// The counters of each line of a file, summed over the kernels that ran it.
function countersByLine(path) {
  const lines = new Map();
  for (const { file, line, function: _name, ...counters } of data.kernels.flatMap((kernel) => kernel.lines)) {
    if (file !== path) continue;
    const sum = lines.get(line) ?? {};
    for (const [name, count] of Object.entries(counters)) sum[name] = (sum[name] ?? 0) + count;
    lines.set(line, sum);
  }
  return lines;
}

function remarksAt(path, line) {
  const here = (place) => place.file === path && place.line === line;
  return [
    ...data.sites.filter((site) => here(site) && site.launches).map((site) => `launches ${counted(site.launches, "grid")}`),
    ...data.advice.filter(here).map((advice) => `${advice.action}: ${duration(advice.estimated_us)}`),
  ].join(" · ");
}

function sourceTable(source, hottest) {
  const counters = countersByLine(source.path);
  const texts = (source.text ?? "").split(/\r?\n/);
  const columns = COLUMNS.filter(([, text]) => [...counters.values()].some(text));
  const shown = new Set(counters.keys());
  for (const line of counters.keys()) {
    for (let near = Math.max(1, line - SOURCE_CONTEXT); near <= Math.min(texts.length, line + SOURCE_CONTEXT); ++near) shown.add(near);
  }
  const table = element("table", {}, element("tr", {}, ...headings([...columns, ["line"], [""]])));
  const aside = (className, text) => element("tr", {}, element("td", { colSpan: columns.length + 1 }), element("td", { className }, text));
  for (const line of [...shown].sort((a, b) => a - b)) {
    if (table.rows.length > 1 && !shown.has(line - 1)) table.append(aside("code faint", "⋮"));
    const row = element("tr", { id: anchorOf(source.path, line) }, ...cells(columns, counters.get(line)),
      element("td", { className: "faint" }, line), element("td", { className: "code" }, texts[line - 1] ?? ""));
    const heat = (counters.get(line)?.warp_instructions ?? 0) / hottest;
    table.append(styled(row, { background: `rgb(var(--heat) / ${0.4 * Math.sqrt(heat)})` }));
    if (remarksAt(source.path, line)) table.append(aside("remark", `↳ ${remarksAt(source.path, line)}`));
  }
  return table;
}

function drawSources() {
  if (!data.sources.length) byId("sources").append("The program has no line information. Build it with -lineinfo.");
  const hottest = largest(data.sources.flatMap(({ path }) => [...countersByLine(path).values()].map((line) => line.warp_instructions)));
  for (const source of data.sources) {
    byId("sources").append(
      element("h3", {}, source.text === null ? `${source.path} (the file could not be read)` : source.path),
      element("div", { className: "scroll" }, sourceTable(source, hottest)));
  }
}

drawHeader();
drawAdvice();
drawTree();
drawSizes();
drawTimeline();
drawKernels();
drawSources();
document.body.dataset.drawnMs = Math.round(performance.now());  // for tests and benchmarks
