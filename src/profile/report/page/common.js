// What all parts of the page share. They draw the JSON that html.cpp embeds, and the program's text only ever becomes
// text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

const COLOURS = ["#3b6fb6", "#c8641b", "#2a8a6b", "#8d55b0", "#b8435c", "#7a7a1f", "#2688a3", "#85604a"];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children) made.append(child);
  return made;
}

function styled(made, style) {
  Object.assign(made.style, style);
  return made;
}

const number = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 }).format;
const compact = new Intl.NumberFormat("en-US", { notation: "compact" }).format;
const figure = (value) => (value >= 100 ? number(value) : String(Number(value.toPrecision(3))));
const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
const placeOf = (place) => (place.file ? `${place.file.split("/").pop()}:${place.line}` : place.function);

function duration(microseconds, digits = 3) {
  const [scale, unit] = [[1e6, "s"], [1e3, "ms"], [1, "µs"]].find(([least]) => microseconds >= least) ?? [1e-3, "ns"];
  return `${Number((microseconds / scale).toPrecision(digits))} ${unit}`;
}

const kernels = data.kernels.filter((kernel) => kernel.grids).sort((a, b) => b.estimated_us - a.estimated_us);
kernels.forEach((kernel, rank) => (kernel.colour = COLOURS[rank % COLOURS.length]));
for (const each of [...data.sites, ...data.advice]) each.kernel = data.kernels[each.kernel_index];

const describeSite = (site) => site.kernel.short_name + (placeOf(site) ? ` at ${placeOf(site)}` : "");
const swatch = (kernel) => styled(element("i", { className: "swatch" }), { background: kernel.colour });
const link = (onclick, ...children) => element("button", { className: "link", onclick }, ...children);
const withCode = (message) => message.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));

function meter(share, label, colour = "") {
  const bar = styled(element("div"), { width: `${100 * share}%`, minWidth: share > 0 ? "2px" : "", background: colour });
  return element("div", { className: "meter", role: "meter", ariaLabel: label, ariaValueNow: Math.round(100 * share) }, bar);
}

// What all views show as chosen: nothing, or a `kernel`; perhaps only one `fold` of the tree; perhaps only one `grid`.
let selection = {};
const followers = [];

function select(chosen) {
  selection = chosen;
  for (const follow of followers) follow();
}

// Calls `follow` now, and whenever the selection changes.
function followSelection(follow) {
  followers.push(follow);
  follow();
}

function kernelLink(kernel) {
  return Object.assign(link(() => select({ kernel }), swatch(kernel), kernel.short_name), { title: kernel.name.slice(0, 1000) });
}
