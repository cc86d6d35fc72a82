// The launch tree, in which each fold stands under the one that launched it; and the sizes of each site's children.

// Fold 0 is the host.
const folds = [{ children: [], level: 0, open: true }];
for (const each of data.tree) {
  const [parent, sites] = [folds[each.parent], each.sites.map((index) => data.sites[index])];
  const fold = { ...each, parent, sites, kernel: sites[0].kernel, level: parent.level + 1, children: [], open: true };
  parent.children.push(fold);
  folds.push(fold);
}

const isVisible = (fold) => fold.level === 0 || (fold.parent.open && isVisible(fold.parent));
const descendants = (fold) => fold.children.flatMap((child) => [child, ...descendants(child)]);

class LaunchTree {
  static INDENT = 12;

  constructor(box) {
    this.box = box;
    this.order = descendants(folds[0]);
    for (const fold of this.order) box.append(this.makeRow(fold));
    if (!this.order.length) return;
    this.makeTabStop(this.order[0]);
    byId("measure").onchange = () => this.update();
    followSelection(() => this.reveal(selection.fold));
  }

  makeRow(fold) {
    const places = [...new Set(fold.sites.map(placeOf))].filter(Boolean).join(", ");
    const depths = [...new Set(fold.depths)].map(number).join(" to ");
    const streams = [...new Set(fold.sites.map((site) => site.stream))].join(", ");
    fold.twisty = element("span", { className: "twisty", ariaHidden: "true" });
    fold.twisty.onclick = (event) => {
      event.stopPropagation();
      this.setOpen(fold, !fold.open);
    };
    const label = element("span", { className: "label" }, fold.twisty, swatch(fold.kernel),
      element("span", {}, `${fold.kernel.short_name} × ${number(fold.grids)} `,
        element("small", {}, [places, fold.depths[1] ? `${streams}, depth ${depths}` : ""].filter(Boolean).join(", "))));
    fold.row = element("div", { role: "treeitem", ariaLevel: fold.level, tabIndex: -1 },
      styled(label, { paddingLeft: `${(fold.level - 1) * LaunchTree.INDENT}px` }), element("div"), element("span", { className: "amount" }));
    fold.row.onclick = () => select({ kernel: fold.kernel, fold });
    fold.row.onfocus = () => this.makeTabStop(fold);
    fold.row.onkeydown = (event) => this.press(event, fold);
    return fold.row;
  }

  makeTabStop(fold) {
    if (this.tabStop) this.tabStop.row.tabIndex = -1;
    this.tabStop = fold;
    fold.row.tabIndex = 0;
  }

  setOpen(fold, open) {
    fold.open = open;
    if (!isVisible(this.tabStop)) this.makeTabStop(fold);
    this.update();
  }

  press(event, fold) {
    const visible = this.order.filter(isVisible);
    const go = (to) => to?.row?.focus();
    const action = {
      ArrowDown: () => go(visible[visible.indexOf(fold) + 1]),
      ArrowUp: () => go(visible[visible.indexOf(fold) - 1]),
      ArrowRight: () => (fold.open ? go(fold.children[0]) : this.setOpen(fold, true)),
      ArrowLeft: () => (fold.open && fold.children.length ? this.setOpen(fold, false) : go(fold.parent)),
      Home: () => go(visible[0]),
      End: () => go(visible.at(-1)),
      Enter: () => fold.row.click(),
      " ": () => fold.row.click(),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  reveal(fold) {
    for (let above = fold?.parent; above; above = above.parent) above.open = true;
    this.update();
    if (!fold) return;
    // Only the tree scrolls, and not the page.
    const offset = fold.row.offsetTop - this.box.offsetTop - this.box.scrollTop;
    if (offset < 0 || offset + fold.row.offsetHeight > this.box.clientHeight) this.box.scrollTop += offset;
  }

  update() {
    const measure = byId("measure");
    const most = largest(this.order.map((fold) => fold[measure.value])) || 1;
    for (const fold of this.order) {
      const [, bar, amount] = fold.row.children;
      const chosen = selection.fold ? fold === selection.fold : fold.kernel === selection.kernel;
      Object.assign(fold.row, { hidden: !isVisible(fold), ariaSelected: chosen, ariaExpanded: fold.children.length ? fold.open : null });
      fold.row.classList.toggle("chosen", chosen);
      fold.twisty.textContent = fold.children.length ? (fold.open ? "▾" : "▸") : "";
      bar.replaceChildren(meter(fold[measure.value] / most, measure.selectedOptions[0].text, fold.kernel.colour));
      amount.textContent = (measure.value === "running_us" ? duration : compact)(fold[measure.value]);
    }
  }
}

function drawSizes() {
  const HEIGHT = 64;
  byId("sizes-section").hidden = !data.children;
  for (const site of data.sites.filter((each) => each.stream !== "host" && each.launches)) {
    const histogram = element("div", { className: "histogram" });
    for (let bits = site.sizes.findIndex((count) => count > 0); bits < site.sizes.length; ++bits) {
      const least = Math.floor(2 ** (bits - 1));
      const count = site.sizes[bits];
      const bar = styled(element("i"), { height: `${1 + (HEIGHT * count) / largest(site.sizes)}px`, background: count ? site.kernel.colour : "" });
      const title = `${counted(count, "grid")} with work for ${number(least)} to ${number(2 ** bits - 1)} threads`;
      histogram.append(element("div", { title }, count ? compact(count) : "", bar, `${compact(least)}+`));
    }
    byId("sizes").append(element("figure", {}, histogram, element("figcaption", { className: "faint" }, describeSite(site))));
  }
}
