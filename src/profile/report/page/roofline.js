// Each kernel's arithmetic against its bytes, under the card's peaks. Both scales are logarithmic.

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(byId("chart").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// From the power of ten below the least value to the one above the greatest.
function logScale(values, start, end) {
  const [low, high] = [Math.floor(Math.log10(Math.min(...values))), Math.ceil(Math.log10(largest(values)))];
  const scale = (value) => start + ((Math.log10(value) - low) / (high - low)) * (end - start);
  const step = Math.ceil((high - low) / 7);
  const ticks = Array.from({ length: Math.floor((high - low) / step) + 1 }, (_, index) => 10 ** (low + index * step));
  return Object.assign(scale, { least: 10 ** low, most: 10 ** high, ticks });
}

function rooflineMark(kernel, x, y) {
  const { level, flops_per_byte: intensity, roof_gflops_per_s: roof } = kernel.roofline;
  const label = `${kernel.short_name}: ${figure(kernel.gflops_per_s)} GFLOP/s, of ${figure(roof)} that ` +
    `${figure(intensity)} FLOP for each byte of ${UNITS[level]} allow`;
  const fill = level === "dram" ? kernel.colour : "var(--card)";
  const mark = shape("g", { tabindex: 0, role: "button", "aria-label": label }, shape("title", {}, label),
    shape("circle", { cx: x(intensity), cy: y(kernel.gflops_per_s), r: 5, fill, stroke: kernel.colour, "stroke-width": 2 }));
  mark.onclick = () => select({ kernel });
  mark.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    select({ kernel });
  };
  followSelection(() => mark.classList.toggle("chosen", kernel === selection.kernel));
  return mark;
}

function drawRoofline() {
  const [WIDTH, HEIGHT, LEFT, BOTTOM] = [520, 270, 52, 236];
  const computing = kernels.filter((kernel) => kernel.gflops_per_s > 0);
  if (!computing.length) return byId("roofline").replaceChildren("No kernel does floating-point arithmetic.");
  const peaks = Object.entries(data.peaks.gflops_per_s)
    .filter(([precision]) => precision === "single" || computing.some((kernel) => kernel.precision === precision));
  const top = largest(peaks.map(([, peak]) => peak));
  const x = logScale([0.1, (4 * top) / data.peaks.dram_gb_per_s, ...computing.map((kernel) => kernel.roofline.flops_per_byte)], LEFT, WIDTH - 16);
  const y = logScale([x.least * data.peaks.dram_gb_per_s, 1.5 * top, ...computing.map((kernel) => kernel.gflops_per_s)], BOTTOM, 8);

  const chart = byId("chart");
  chart.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
  const line = (className, x1, y1, x2, y2) => chart.append(shape("line", { class: className, x1, y1, x2, y2 }));
  const text = (words, left, base, anchor, turn = 0) =>
    chart.append(shape("text", { transform: `translate(${left} ${base}) rotate(${turn})`, "text-anchor": anchor }, words));
  const tickText = (tick) => (tick < 1 ? figure(tick) : compact(tick));
  for (const tick of x.ticks) {
    line("grid", x(tick), y(y.least), x(tick), y(y.most));
    text(tickText(tick), x(tick), BOTTOM + 14, "middle");
  }
  for (const tick of y.ticks) {
    line("grid", x(x.least), y(tick), x(x.most), y(tick));
    text(tickText(tick), LEFT - 6, y(tick) + 4, "end");
  }
  text("floating-point operations for each byte", (LEFT + WIDTH) / 2, HEIGHT - 3, "middle");
  text("GFLOP/s", 11, BOTTOM / 2, "middle", -90);

  const slope = (Math.atan2(y(10) - y(1), x(10) - x(1)) * 180) / Math.PI;
  for (const [name, bandwidth, lift] of [["DRAM", data.peaks.dram_gb_per_s, 14], ["L2", data.peaks.l2_gb_per_s, -6]]) {
    line("roof", x(x.least), y(x.least * bandwidth), x(top / bandwidth), y(top));
    const middle = Math.sqrt((x.least * top) / bandwidth);
    text(`${name}, ${number(bandwidth)} GB/s`, x(middle), y(middle * bandwidth) + lift, "middle", slope);
  }
  for (const [precision, peak] of peaks) {
    line("roof", x(Math.max(x.least, peak / data.peaks.l2_gb_per_s)), y(peak), x(x.most), y(peak));
    text(`${precision}, ${figure(peak / 1000)} TFLOP/s`, x(x.most) - 3, y(peak) + (precision === "double" ? 12 : -4), "end");
  }
  for (const kernel of computing) chart.append(rooflineMark(kernel, x, y));
  const absent = kernels.length - computing.length;
  if (absent) byId("roofline").append(element("small", {}, `Not shown: ${counted(absent, "kernel")} without floating-point arithmetic.`));
}
