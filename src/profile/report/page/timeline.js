// The grids over time, and under them the pending launches.

function launchShape(index) {
  return { blocks: data.shapes[index].slice(0, 3), threads: data.shapes[index].slice(3) };
}

// In the order in which they start. Of a large run they are a sample, which may lack a child's parent.
const grids = data.bars.map(([id, site, shapeIndex, fold, depth, row, start, end, ...launcher]) => {
  const [parentId, parentSite, parentShape, block, thread] = launcher;
  const parent = parentId && { id: parentId, site: data.sites[parentSite], ...launchShape(parentShape), block, thread };
  return { id, site: data.sites[site], ...launchShape(shapeIndex), fold: folds[fold], depth, row, start, end, parent };
});
const gridsById = new Map(grids.map((grid) => [grid.id, grid]));

const selectGrid = (grid) => select({ kernel: grid.site.kernel, fold: grid.fold, grid });
const volume = ([x, y, z]) => x * y * z;

function describeShape(grid) {
  if (grid.site.kernel.library) return "a library's call";
  return `${counted(volume(grid.blocks), "block")} of ${counted(volume(grid.threads), "thread")}`;
}

function showTip(event, text) {
  const tip = byId("tip");
  tip.hidden = !text;
  tip.textContent = text;
  const left = Math.max(0, Math.min(event.clientX + 12, document.documentElement.clientWidth - tip.offsetWidth - 8));
  styled(tip, { left: `${left}px`, top: `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight)}px` });
}

class Timeline {
  static AXIS = 20;
  static PENDING = 56;
  static TALLEST = 220;
  static REACH = 3; // how far the pointer may be from a thin bar, in pixels
  static SHORTEST = 0.01; // view, in microseconds

  constructor(canvas) {
    this.canvas = canvas;
    const rows = 1 + largest(grids.map((grid) => grid.row));
    this.rowHeight = Math.min(22, Timeline.TALLEST / rows);
    this.barsEnd = Timeline.AXIS + rows * this.rowHeight + 6;
    this.height = this.barsEnd + (data.children ? Timeline.PENDING + 18 : 0);
    this.total = data.estimated_us || 1;
    Object.assign(this, { from: 0, to: this.total, dragFrom: null });

    canvas.onpointerdown = (event) => {
      this.dragFrom = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerup = (event) => this.release(event);
    canvas.onpointerleave = (event) => showTip(event, "");
    canvas.onkeydown = (event) => this.press(event);
    canvas.ondblclick = byId("zoom-reset").onclick = () => this.show(0, this.total);
    byId("zoom-in").onclick = () => this.zoom(1 / 2);
    byId("zoom-out").onclick = () => this.zoom(2);
    addEventListener("resize", () => this.draw());
    followSelection(() => this.reveal(selection.grid));
  }

  x(time) {
    return ((time - this.from) / (this.to - this.from)) * this.width;
  }

  time(x) {
    return this.from + (Math.max(0, Math.min(this.width, x)) / this.width) * (this.to - this.from);
  }

  boxOf(grid) {
    const [left, right] = [Math.max(-2, this.x(grid.start)), Math.min(this.width + 2, this.x(grid.end))];
    return { left, top: Timeline.AXIS + grid.row * this.rowHeight, width: Math.max(2, right - left), height: Math.max(1, this.rowHeight - 1) };
  }

  isInView(grid) {
    return grid.end >= this.from && grid.start <= this.to;
  }

  // The bar under the pointer, or else the nearest within reach. Of two that overlap, the later is on top.
  gridAt(x, y) {
    let nearest = { distance: Timeline.REACH };
    for (const grid of grids) {
      if (!this.isInView(grid)) continue;
      const { left, top, width, height } = this.boxOf(grid);
      const distance = Math.hypot(Math.max(0, left - x, x - left - width), Math.max(0, top - y, y - top - height));
      if (distance <= nearest.distance) nearest = { distance, grid };
    }
    return nearest.grid;
  }

  show(from, to) {
    const length = Math.min(this.total, Math.max(Timeline.SHORTEST, to - from));
    this.from = Math.max(0, Math.min(from, this.total - length));
    this.to = this.from + length;
    this.draw();
  }

  centreOn(time, length) {
    this.show(time - length / 2, time + length / 2);
  }

  zoom(factor) {
    const { grid } = selection;
    this.centreOn(grid ? (grid.start + grid.end) / 2 : (this.from + this.to) / 2, factor * (this.to - this.from));
  }

  reveal(grid) {
    if (grid && !this.isInView(grid)) this.centreOn(grid.start, this.to - this.from);
    else this.draw();
  }

  release(event) {
    const [from, to] = [this.dragFrom, event.offsetX];
    this.dragFrom = null;
    if (from === null) return;
    if (Math.abs(to - from) > 4) return this.show(this.time(Math.min(from, to)), this.time(Math.max(from, to)));
    const grid = this.gridAt(to, event.offsetY);
    if (grid) selectGrid(grid);
    else select({});
  }

  move(event) {
    if (this.dragFrom !== null) {
      this.draw();
      this.pen.fillStyle = "#8884";
      this.pen.fillRect(this.dragFrom, 0, event.offsetX - this.dragFrom, this.height);
      return;
    }
    const grid = this.gridAt(event.offsetX, event.offsetY);
    showTip(event, grid ? `Grid ${number(grid.id)}: ${describeSite(grid.site)}\n${describeShape(grid)}, ${duration(grid.end - grid.start)}` : "");
  }

  press(event) {
    const { grid } = selection;
    const go = (to) => to && selectGrid(to);
    const first = grids.find((each) => this.isInView(each) && this.isChosen(each));
    const action = {
      ArrowRight: () => go(grid ? grids[grids.indexOf(grid) + 1] : first),
      ArrowLeft: () => go(grid ? grids[grids.indexOf(grid) - 1] : first),
      ArrowUp: () => go(gridsById.get(grid?.parent?.id)),
      ArrowDown: () => go(grid ? grids.find((each) => each.parent?.id === grid.id) : first),
      Home: () => go(grids[0]),
      End: () => go(grids.at(-1)),
      "+": () => this.zoom(1 / 2),
      "=": () => this.zoom(1 / 2),
      "-": () => this.zoom(2),
      0: () => this.show(0, this.total),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  // With a grid go its parent and its children.
  isChosen(grid) {
    const { kernel, fold, grid: chosen } = selection;
    if (chosen) return grid === chosen || grid.id === chosen.parent?.id || grid.parent?.id === chosen.id;
    return fold ? grid.fold === fold : !kernel || grid.site.kernel === kernel;
  }

  colour(name) {
    return getComputedStyle(document.body).getPropertyValue(name);
  }

  draw() {
    this.width = this.canvas.clientWidth;
    styled(this.canvas, { height: `${this.height}px` });
    Object.assign(this.canvas, { width: this.width * devicePixelRatio, height: this.height * devicePixelRatio });
    this.pen = this.canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = "11px system-ui, sans-serif";
    this.drawAxis();
    for (const grid of grids) {
      if (this.isInView(grid)) this.drawBar(grid);
    }
    this.pen.globalAlpha = 1;
    if (selection.grid) this.drawChosen(selection.grid);
    if (data.children) this.drawPending();
  }

  drawBar(grid) {
    const { left, top, width, height } = this.boxOf(grid);
    const { colour, short_name: name } = grid.site.kernel;
    this.pen.globalAlpha = this.isChosen(grid) ? 1 : 0.3;
    this.pen.fillStyle = colour;
    this.pen.fillRect(left, top, width, height);
    if (height < 14 || width < 30 || this.pen.measureText(name).width + 10 > width) return;
    this.pen.fillStyle = "#fff";
    this.pen.fillText(name, Math.max(0, left) + 5, top + height / 2 + 4);
  }

  // An outline, and a line from its parent.
  drawChosen(grid) {
    const { left, top, width, height } = this.boxOf(grid);
    Object.assign(this.pen, { strokeStyle: this.colour("--ink"), lineWidth: 1.5 });
    if (this.isInView(grid)) this.pen.strokeRect(left - 1, top - 1, width + 2, height + 2);
    const parent = gridsById.get(grid.parent?.id);
    if (!parent) return;
    this.pen.beginPath();
    this.pen.moveTo(this.x(Math.min(parent.end, grid.start)), this.boxOf(parent).top + height / 2);
    this.pen.lineTo(this.x(grid.start), top + height / 2);
    this.pen.stroke();
  }

  drawAxis() {
    const rough = (this.to - this.from) / 8;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
    for (let tick = Math.ceil(this.from / step); tick * step < this.to; ++tick) {
      this.pen.fillStyle = this.colour("--rule");
      this.pen.fillRect(this.x(tick * step), 0, 1, this.height);
      this.pen.fillStyle = this.colour("--faint");
      const label = tick ? duration(tick * step, 8) : "0";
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
    this.pen.fillStyle = this.colour("--bad");
    this.pen.fillRect(0, y(data.pending_limit), this.width, 1);
    this.pen.fillText(`pending launches, against the limit of ${number(data.pending_limit)}`, 4, this.barsEnd + 13);
  }
}

function drawLegend() {
  if (grids.length < data.grids) byId("timeline-note").append(`; a sample of ${number(grids.length)} of the ${counted(data.grids, "grid")}`);
  for (const kernel of kernels) byId("legend").append(kernelLink(kernel));
}
