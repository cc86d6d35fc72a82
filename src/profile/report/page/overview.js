// The top of the page: the run's figures, its warnings, the changes since a baseline, and the advice.

function drawHeader() {
  document.title = `margay profile: ${data.title}`;
  byId("title").textContent = data.title;
  const figures = [[duration(data.estimated_us), data.label], [number(data.grids), data.grids === 1 ? "grid" : "grids"]];
  if (data.children) {
    figures.push([number(data.children), "launched on the device"]);
    figures.push([number(data.most_pending), `pending at most, of ${number(data.pending_limit)}`]);
  }
  if (data.copies.count) figures.push([duration(data.copies.estimated_us), "more in copies and memsets"]);
  for (const [value, label] of figures) {
    byId("figures").append(element("div", {}, element("b", {}, value), element("small", {}, label)));
  }
  const warn = (heading, message) => byId("warnings").append(element("p", {}, `${heading}: `, ...withCode(message)));
  for (const error of data.errors) warn("Error", error);
  for (const finding of data.findings ?? []) warn("Slowdown", finding.message);
  for (const note of data.notes) warn("Warning", note.message);
}

function drawChanges() {
  if (!data.baseline) return;
  const signed = (value) => `${value > 0 ? "+" : ""}${value}%`;
  const change = { name: "change", value: (each) => each.percent, show: (each) => (each.percent ? signed(each.percent) : each.status) };
  const counters = (each) => Object.entries(each.counters)
    .map(([name, { before, after }]) => `${name.replaceAll("_", " ")} ${compact(before)} → ${compact(after)}`).join(", ");
  const columns = [
    { name: "kernel", className: "name", ascends: true, value: (each) => each.short_name },
    figureColumn("before", (each) => each.before_us, duration),
    figureColumn("after", (each) => each.after_us, duration),
    change,
    { name: "counters", className: "text", value: counters },
  ];
  byId("changes").append(
    element("div", { className: "heading" }, element("h2", {}, "Changes ", element("small", {}, `in running time, since ${data.baseline.file}`))),
    new SortedTable(columns, data.baseline.kernels, change).element);
}

function drawAdvice() {
  if (!data.advice.length) byId("advice").append("None: no change that margay can try would save much.");
  for (const advice of data.advice) {
    const saved = 1 - advice.estimated_us / data.estimated_us;
    const saving = `saves ${percent(saved)} of the run`;
    const gain = `${duration(advice.estimated_us)}, ${(data.estimated_us / advice.estimated_us).toFixed(1)}× as fast`;
    byId("advice").append(element("article", {},
      element("span", { className: "gain" }, gain),
      element("b", {}, advice.action),
      element("div", { className: "saving" }, meter(saved, saving), element("small", {}, saving)),
      element("p", {}, placeLink(advice), ": ", ...withCode(advice.message)),
      element("pre", {}, advice.sketch)));
  }
}
