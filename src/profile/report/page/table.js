// A table that any of its columns can sort.
//
// A column has a `name` and a `value` for each item, by which it sorts. It may have a `show`, which makes the cell of an
// item, and a `className`. `makeRows` is given an item and its row, and returns the rows that stand for it.
class SortedTable {
  constructor(columns, items, sortedBy, makeRows = (_item, row) => [row]) {
    Object.assign(this, { columns, items, makeRows });
    this.headings = columns.map((column) =>
      element("th", { scope: "col", className: column.className ?? "" }, link(() => this.sortBy(column), column.name)));
    this.body = element("tbody");
    this.element = element("div", { className: "scroll" },
      element("table", {}, element("thead", {}, element("tr", {}, ...this.headings)), this.body));
    this.sortBy(sortedBy);
  }

  // Figures begin with the largest, and a second click turns the order round.
  sortBy(column) {
    this.ascending = column === this.sortedBy ? !this.ascending : Boolean(column.ascends);
    this.sortedBy = column;
    this.headings.forEach((heading, index) => {
      heading.ariaSort = this.columns[index] === column ? (this.ascending ? "ascending" : "descending") : null;
    });
    const order = (a, b) => (typeof a === "string" ? a.localeCompare(b) : (a || 0) - (b || 0));
    const sorted = [...this.items].sort((a, b) => (this.ascending ? 1 : -1) * order(column.value(a), column.value(b)));
    this.body.replaceChildren();
    for (const item of sorted) this.body.append(...this.makeRows(item, this.rowOf(item), this));
  }

  rowOf(item) {
    const text = (value) => (typeof value === "string" ? value : value ? number(value) : "");
    return element("tr", {}, ...this.columns.map((column) =>
      element("td", { className: column.className ?? "" }, column.show ? column.show(item) : text(column.value(item)))));
  }
}

// Leaves the cell of a zero empty.
const figureColumn = (name, value, text) => ({ name, value, show: (item) => (value(item) ? text(value(item)) : "") });
const countColumn = (name, field) => ({ name, value: (counters) => counters[field] ?? 0 });
const ratioColumn = (name, part, whole) =>
  figureColumn(name, (counters) => (counters[whole] ? (counters[part] ?? 0) / counters[whole] : 0), (value) => value.toFixed(1));

const COUNTER_COLUMNS = [
  countColumn("warp instructions", "warp_instructions"),
  ratioColumn("active lanes", "thread_instructions", "warp_instructions"),
  countColumn("divergent branches", "divergent_branches"),
  countColumn("sectors", "sectors"),
  ratioColumn("sectors per request", "sectors", "global_requests"),
  countColumn("bank conflicts", "bank_conflicts"),
  countColumn("local requests", "local_requests"),
  countColumn("atomics", "atomics"),
  countColumn("barriers", "barriers"),
  countColumn("grid syncs", "grid_syncs"),
  countColumn("bulk bytes", "bulk_copy_bytes"),
  countColumn("wgmma and tcgen05 operations", "warpgroup_operations"),
];
const columnsInUse = (columns, items) => columns.filter((column) => items.some(column.value));
