// The table of kernels, and how busy the chosen one keeps each unit.

const UNITS = {
  issue: "instruction issue",
  fp64: "double precision",
  special: "special functions",
  tensor: "tensor cores",
  l1: "L1 and textures",
  shared: "shared memory",
  l2: "L2",
  dram: "DRAM",
  atomics: "one queue of atomics",
};
const BOUNDS = { ...UNITS, latency: "latency: no unit is busy half of the time", launch: "the cost of launching it" };

function possibleOccupancy(kernel) {
  const limit = kernel.occupancy_limit === "warps" ? "" : `, by ${kernel.occupancy_limit.replace("-", " ")}`;
  const estimated = kernel.registers_estimated && kernel.occupancy_limit === "registers";
  return `${estimated ? "about " : ""}${percent(kernel.occupancy)}${limit}`;
}

// A grid that cannot fill the device is its own limit.
const occupancyOf = (kernel) => kernel.occupancy * Math.min(1, kernel.waves);

function describeOccupancy(kernel) {
  if (kernel.library) return "";
  return kernel.waves < 1 ? `${percent(occupancyOf(kernel))}, by grid size` : possibleOccupancy(kernel);
}

function rateColumn(name, field, peakOf) {
  const show = (kernel) => (kernel[field] ? `${figure(kernel[field])} (${percent(kernel[field] / peakOf(kernel))})` : "");
  return { name: `${name} (of peak)`, value: (kernel) => kernel[field], show };
}

function drawKernels() {
  if (!kernels.length) return byId("kernels").append("No kernel was launched.");
  const name = { name: "kernel", className: "name", ascends: true, value: (kernel) => kernel.short_name, show: kernelLink };
  const time = figureColumn("time", (kernel) => kernel.estimated_us, duration);
  const estimates = [
    figureColumn("share", (kernel) => kernel.share, percent),
    { name: "bound", className: "text", ascends: true, value: (kernel) => kernel.bound },
    countColumn("grids", "grids"),
    rateColumn("DRAM GB/s", "dram_gb_per_s", () => data.peaks.dram_gb_per_s),
    rateColumn("L2 GB/s", "l2_gb_per_s", () => data.peaks.l2_gb_per_s),
    rateColumn("GFLOP/s", "gflops_per_s", (kernel) => data.peaks.gflops_per_s[kernel.precision]),
    { name: "occupancy", className: "text", value: occupancyOf, show: describeOccupancy },
  ];
  const rows = new Map();
  const mark = () => rows.forEach((row, kernel) => row.classList.toggle("chosen", kernel === selection.kernel));
  const keepRow = (kernel, row) => {
    row.classList.toggle("chosen", kernel === selection.kernel);
    rows.set(kernel, row);
    return [row];
  };
  const draw = () => {
    const others = byId("columns").value === "counts" ? COUNTER_COLUMNS : estimates;
    byId("kernels").replaceChildren(new SortedTable([name, time, ...columnsInUse(others, kernels)], kernels, time, keepRow).element);
  };
  byId("columns").onchange = draw;
  draw();
  followSelection(mark);
}

function drawUnits() {
  const kernel = selection.kernel ?? kernels[0];
  if (!kernel) return;
  byId("units-note").textContent = `while ${kernel.short_name} runs`;
  byId("units").replaceChildren(element("p", {}, "It is bound by ", element("b", {}, BOUNDS[kernel.bound]), "."));
  if (kernel.library) return byId("units").append(element("p", { className: "faint" }, "A library's call has only a roofline estimate."));
  for (const [unit, name] of Object.entries(UNITS)) {
    const share = kernel.utilization[unit];
    byId("units").append(element("span", {}, name), meter(share, name, kernel.colour), element("output", {}, percent(share)));
  }
  byId("units").append(element("p", { className: "faint" },
    `Possible occupancy is ${possibleOccupancy(kernel)}, with ${counted(kernel.registers, "register")} a thread and ` +
    `${counted(kernel.shared_bytes, "byte")} of shared memory a block. ` +
    (kernel.waves < 1 ? `Its longest grid fills ${percent(kernel.waves)} of that.` : `Its longest grid takes ${figure(kernel.waves)} waves.`)));
}
