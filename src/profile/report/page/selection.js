// The panel that says what is selected and leads from there to its parent and its source; and the page's start.

// "(3,0,0)"
function position(rank, [width, height]) {
  return `(${rank % width},${Math.floor(rank / width) % height},${Math.floor(rank / (width * height))})`;
}

function describeLauncher({ parent, site, depth }) {
  if (!parent) return [depth ? "Launched by a grid that was not profiled, at " : "Launched by the host at ", placeLink(site), "."];
  const shown = gridsById.get(parent.id);
  const name = `grid ${number(parent.id)} (${parent.site.kernel.short_name})`;
  return [
    `Launched by thread ${position(parent.thread, parent.threads)} of block ${position(parent.block, parent.blocks)} of `,
    shown ? link(() => selectGrid(shown), name) : `${name}, which is not in the sample,`,
    " at ", placeLink(site), `, into the ${site.stream} stream, at depth ${number(depth)}.`,
  ];
}

function describeSelection({ kernel, fold, grid }) {
  if (grid) {
    const times = `for ${duration(grid.end - grid.start)} from ${duration(grid.start, 5)}`;
    return [[element("b", {}, `Grid ${number(grid.id)}`), " of ", kernelLink(kernel), `: ${describeShape(grid)}, ${times}.`], describeLauncher(grid)];
  }
  const sites = fold?.sites ?? data.sites.filter((site) => site.kernel === kernel && site.launches);
  const what = fold
    ? `: ${counted(fold.grids, "grid")}, which run for ${duration(fold.running_us)} in all.`
    : `: ${counted(kernel.grids, "grid")} in ${duration(kernel.estimated_us)}, bound by ${BOUNDS[kernel.bound]}.`;
  return [[swatch(kernel), element("b", {}, kernel.short_name), what], ["Launched at ", ...sites.flatMap((site) => [", ", placeLink(site)]).slice(1), "."]];
}

function drawSelection() {
  const panel = byId("selection");
  const hadFocus = panel.contains(document.activeElement);
  const { kernel } = selection;
  panel.replaceChildren();
  if (!kernel) return;
  const [what, where] = describeSelection(selection);
  const [hottest] = kernel.lines.filter((line) => line.file).sort((a, b) => b.estimated_us - a.estimated_us);
  if (hottest) where.push(" Its hottest line is ", placeLink(hottest), ".");
  const clear = element("button", { onclick: () => select({}) }, "Clear (Esc)");
  panel.append(clear, element("p", {}, ...what), element("p", {}, ...where));
  if (kernel.name !== kernel.short_name) {
    panel.append(element("details", {}, element("summary", { className: "faint" }, "Full name"), element("p", { className: "code" }, kernel.name)));
  }
  if (hadFocus) clear.focus();
}

drawHeader();
drawKernels();
drawChanges();
drawAdvice();
followSelection(drawUnits);
drawRoofline();
const timeline = new Timeline(byId("timeline"));
drawLegend();
new LaunchTree(byId("tree"));
drawSizes();
startSources();
followSelection(drawSelection);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") select({});
});
document.body.dataset.drawnMs = Math.round(performance.now()); // for tests and benchmarks
