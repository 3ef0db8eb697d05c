// Searches and pages each long table. long_table.rs describes how its rows are kept; their text is already escaped.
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
  const [shapes, rows] = [...box.querySelectorAll("script")].map((kept) => kept.text.split("\n").slice(0, -1));
  let found = rows;
  let first = 0;

  const describe = () => {
    const last = Math.min(first + size, found.length);
    const [from, to, all] = [first + 1, last, found.length].map((n) => n.toLocaleString("en"));
    place.textContent = found.length ? `${from}–${to} of ${all}` : "None";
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

/** @param {string} text */
function escaped(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll('"', "&quot;");
}

for (const box of document.querySelectorAll(".long")) {
  if (box instanceof HTMLElement) setUpTable(box);
}
