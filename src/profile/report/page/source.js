// The user's lines with their counts, of all kernels or of the chosen one. Under a line, the library code that was
// inlined there can be opened.

const SOURCE_CONTEXT = 3; // lines shown around each that has something to show
const OPEN_FILES = 2; // the rest are folded, since a library may bring dozens
const TIME_COLUMN = figureColumn("time", (line) => line.estimated_us, duration);
const LINE_COLUMNS = [TIME_COLUMN, ...COUNTER_COLUMNS];
const sourceTexts = new Map(data.sources.map(({ path, lines }) => [path, lines && new Map(lines)]));
const keyOf = (place) => `${place.line} ${place.file}`;
const sourceRows = new Map(); // by key

function addCounts(sum, counts) {
  for (const [name, count] of Object.entries(counts)) {
    if (name !== "line" && typeof count === "number") sum[name] = (sum[name] ?? 0) + count;
  }
}

// Each with its counts, its remarks and its inlined parts.
function linesOf(kernel) {
  const lines = new Map();
  const entry = (map, place) => {
    if (!map.has(keyOf(place))) map.set(keyOf(place), { file: place.file, line: place.line, function: place.function, remarks: [], parts: new Map() });
    return map.get(keyOf(place));
  };
  for (const line of (kernel ? [kernel] : kernels).flatMap((each) => each.lines)) {
    addCounts(entry(lines, line), line);
    for (const part of line.inlined ?? []) addCounts(entry(entry(lines, line).parts, part), part);
  }
  const concerns = (each) => !kernel || each.kernel === kernel || lines.has(keyOf(each));
  for (const site of data.sites.filter(concerns)) {
    const { remarks } = entry(lines, site);
    if (site.launches) remarks.push(link(() => select({ kernel: site.kernel }), `launches ${site.kernel.short_name} × ${number(site.launches)}`));
    if (site.refused) remarks.push(`${site.kernel.short_name} is refused ${counted(site.refused, "time")}`);
  }
  for (const advice of data.advice.filter(concerns)) entry(lines, advice).remarks.push(`${advice.action}: ${duration(advice.estimated_us)}`);
  for (const { file, line } of [...lines.values()]) {
    for (let near = line - SOURCE_CONTEXT; near <= line + SOURCE_CONTEXT; ++near) {
      if (sourceTexts.get(file)?.has(near)) entry(lines, { file, line: near });
    }
  }
  return new Map([...lines].filter(([, line]) => line.file));
}

function codeOf(line) {
  const text = sourceTexts.get(line.file)?.get(line.line) ?? "";
  if (!line.isPart) return element("span", {}, text, ...line.remarks.map((remark) => element("span", { className: "remark" }, "↳ ", remark)));
  const heading = element("span", { className: "opener", title: line.file }, `${placeOf(line)} in ${line.function.split("<")[0].split("::").pop()}`);
  return element("span", {}, heading, text.trim());
}

function addOpener(line, row, table) {
  const parts = [...line.parts.values()].sort((a, b) => (b.warp_instructions ?? 0) - (a.warp_instructions ?? 0));
  let rows = [];
  const opener = link(() => {
    for (const each of rows) each.remove();
    rows = rows.length ? [] : parts.map((part) => Object.assign(table.rowOf({ ...part, isPart: true }), { className: "inlined" }));
    row.after(...rows);
    label();
  });
  const label = () => Object.assign(opener, {
    ariaExpanded: rows.length > 0,
    textContent: `${rows.length ? "▾" : "▸"} ${counted(parts.length, "line")} of inlined library code`,
  });
  row.querySelector(".code").append(element("span", { className: "opener" }, label()));
}

function sourceTable(lines, all, heatOf) {
  const lineNumber = { name: "line", ascends: true, value: (line) => line.line, show: (line) => (line.isPart ? "" : String(line.line)) };
  const code = { name: "code", className: "code", ascends: true, value: (line) => line.line, show: codeOf };
  const makeRows = (line, row, table) => {
    const follows = line === lines[0] || all.has(keyOf({ file: line.file, line: line.line - 1 }));
    row.classList.toggle("after-gap", table.sortedBy === lineNumber && !follows);
    styled(Object.assign(row, { tabIndex: -1 }), { background: `rgb(var(--heat) / ${0.45 * heatOf(line)})` });
    if (line.parts.size) addOpener(line, row, table);
    sourceRows.set(keyOf(line), row);
    return [row];
  };
  return new SortedTable([lineNumber, code, ...columnsInUse(LINE_COLUMNS, lines)], lines, lineNumber, makeRows).element;
}

function drawSources() {
  const all = linesOf(selection.kernel);
  const lines = [...all.values()].sort((a, b) => a.line - b.line);
  const shading = LINE_COLUMNS[byId("shading").value] ?? TIME_COLUMN;
  const hottest = largest(lines.map((line) => shading.value(line) ?? 0)) || 1;
  const heatOf = (line) => Math.sqrt((shading.value(line) ?? 0) / hottest);
  const files = [...new Set(lines.map((line) => line.file))].map((path) => lines.filter((line) => line.file === path));
  const timeIn = (file) => file.reduce((sum, line) => sum + (line.estimated_us ?? 0), 0);

  sourceRows.clear();
  byId("source-note").textContent = `of ${selection.kernel?.short_name ?? "all kernels"}; times are estimates, and counts are exact`;
  byId("sources").replaceChildren(lines.length || !kernels.length ? "" : "There is no line information. Build the program with -lineinfo -g.");
  for (const [index, file] of files.sort((a, b) => timeIn(b) - timeIn(a)).entries()) {
    const path = file[0].file;
    const name = sourceTexts.get(path) ? path : `${path} (the file could not be read)`;
    const heading = element("summary", {}, name, element("small", {}, timeIn(file) ? ` ${duration(timeIn(file))}` : ""));
    byId("sources").append(element("details", { open: index < OPEN_FILES }, heading, sourceTable(file, all, heatOf)));
  }
}

function showLine(place) {
  if (!sourceRows.has(keyOf(place))) select({});
  const row = sourceRows.get(keyOf(place));
  if (!row) return;
  row.closest("details").open = true;
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: "center", inline: "start" });
}

const placeLink = (place) => (place.file ? link(() => showLine(place), placeOf(place)) : placeOf(place) || "an unknown line");

function startSources() {
  const inUse = columnsInUse(LINE_COLUMNS, kernels.flatMap((kernel) => kernel.lines));
  byId("shading").append(...inUse.map((column) => element("option", { value: LINE_COLUMNS.indexOf(column) }, column.name)));
  byId("shading").onchange = drawSources;
  let drawnFor = null;
  followSelection(() => {
    if (drawnFor === selection.kernel) return;
    drawnFor = selection.kernel;
    // A row that had the focus is about to go.
    const hadFocus = byId("sources").contains(document.activeElement);
    drawSources();
    if (hadFocus) byId("shading").focus();
  });
}
