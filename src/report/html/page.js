// Sorts each table, and searches and pages each long one. long_table.rs describes how its rows are kept; their text is already escaped.
"use strict";

/** @param {HTMLElement} box */
function setUpTable(box) {
  const controls = box.querySelector("div");
  const body = box.querySelector("tbody");
  const search = box.querySelector("input");
  const filter = box.querySelector("select");
  const place = box.querySelector("output");
  if (!controls || !body || !search || !filter || !place) return;
  const buttons = [...box.querySelectorAll("button")];
  const size = Number(box.dataset.page);
  const [shapes, all] = [...box.querySelectorAll("script")].map((kept) => kept.text.split("\n").slice(0, -1));
  let rows = all;
  let found = rows;
  let first = 0;

  const describe = () => {
    const last = Math.min(first + size, found.length);
    const [from, to, total] = [first + 1, last, found.length].map((n) => n.toLocaleString("en"));
    place.textContent = found.length ? `${from}–${to} of ${total}` : "None";
    buttons[0].disabled = first === 0;
    buttons[1].disabled = last === found.length;
  };
  const show = () => {
    body.innerHTML = found.slice(first, first + size).map((row) => markupOf(row, shapes)).join("");
    describe();
  };
  const select = () => {
    const words = escaped(search.value).toLowerCase().split(/\s+/).filter(Boolean);
    const passes = shapes.map((shape) => shape.slice(0, shape.indexOf(">")).includes(filter.value));
    found = rows.filter((row) => {
      const text = row.slice(row.indexOf(">")).toLowerCase();
      return passes[Number.parseInt(row, 10)] && words.every((word) => text.includes(word));
    });
    first = 0;
    show();
  };

  search.addEventListener("input", select);
  filter.addEventListener("change", select);
  for (const button of buttons) {
    button.addEventListener("click", () => {
      first += Number(button.value) * size;
      show();
    });
  }
  onSort(box, (column, sort) => {
    rows = sort(rows, (row) => (markupOf(row, shapes).split("<td")[column + 1] ?? "").replace(/^[^>]*>|<[^>]*>/g, ""));
    select();
  });
  controls.hidden = false;
  describe();
}

/**
 * @param {string} row
 * @param {string[]} shapes
 */
function markupOf(row, shapes) {
  const [shape, ...texts] = row.split(">");
  return shapes[Number(shape)].replaceAll("<>", () => texts.shift() ?? "");
}

/**
 * Makes the headers of a table sort it. `reorder` gets the column, and a function that sorts rows by their text in it.
 * @param {Element} table
 * @param {(column: number, sort: <Row>(rows: Row[], text: (row: Row) => string) => Row[]) => void} reorder
 */
function onSort(table, reorder) {
  const headers = [...table.querySelectorAll("th")];
  const collator = new Intl.Collator("en", { numeric: true });
  for (const [column, header] of headers.entries()) {
    if (!header.textContent) continue;
    const isFigure = header.classList.contains("n");
    const sortBy = () => {
      const was = header.getAttribute("aria-sort");
      const sign = (was ? was === "ascending" : isFigure) ? -1 : 1;
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
      reorder(column, (rows, textOf) => {
        const keyed = rows.map((row) => {
          const text = textOf(row);
          return { row, text, figure: isFigure ? figureIn(text) : 0 };
        });
        keyed.sort((a, b) => sign * (isFigure ? a.figure - b.figure : collator.compare(a.text, b.text)));
        return keyed.map(({ row }) => row);
      });
    };
    header.tabIndex = 0;
    header.addEventListener("click", sortBy);
    header.addEventListener("keydown", (event) => event.key === "Enter" && sortBy());
  }
}

/** @type {Record<string, number>} */
const UNITS = { ms: 0.001, s: 1, m: 60, h: 3600, k: 1e3, M: 1e6, B: 1e9, T: 1e12 };

/**
 * The value of "$1,200.50", "4.5M" or "1h 02m". An unknown one is less than any other.
 * @param {string} text
 */
function figureIn(text) {
  const parts = [...text.replaceAll(",", "").matchAll(/([\d.]+)(ms|[smhkMBT])?/g)];
  return parts.length ? parts.reduce((sum, [, figure, unit]) => sum + Number(figure) * (UNITS[unit] ?? 1), 0) : -1;
}

/** @param {string} text */
function escaped(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll('"', "&quot;");
}

for (const box of document.querySelectorAll(".long")) {
  if (box instanceof HTMLElement) setUpTable(box);
}
for (const table of document.querySelectorAll("table")) {
  const body = table.tBodies[0];
  if (table.closest(".long") || body.rows.length < 2) continue;
  onSort(table, (column, sort) => body.append(...sort([...body.rows], (row) => row.cells[column]?.textContent ?? "")));
}
