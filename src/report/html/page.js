// Searches and pages each long table. Its rows are markup that gov has already escaped, one a line.
"use strict";

/** @param {HTMLElement} box */
function enliven(box) {
  const controls = box.querySelector("div");
  const body = box.querySelector("tbody");
  const search = box.querySelector("input");
  const filter = box.querySelector("select");
  const place = box.querySelector("output");
  if (!controls || !body || !search || !filter || !place) return;
  const buttons = [...box.querySelectorAll("button")];
  const size = Number(box.dataset.page);
  const rest = box.querySelector("script")?.textContent ?? "";
  const rows = (body.innerHTML + rest).split("\n").filter(Boolean);
  /** @type {string[] | undefined} */
  let texts;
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
    body.innerHTML = found.slice(first, first + size).join("");
    describe();
  };
  const select = () => {
    const wanted = search.value.trim().toLowerCase();
    const all = wanted ? (texts ??= rows.map(textOf)) : [];
    found = rows.filter(
      (row, at) =>
        row.slice(0, row.indexOf(">")).includes(filter.value) && (!wanted || all[at].includes(wanted)),
    );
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

/** @param {string} row */
function textOf(row) {
  return row
    .replace(/(<[^>]*>| )+/g, " ")
    .replaceAll("&lt;", "<")
    .replaceAll("&gt;", ">")
    .replaceAll("&quot;", '"')
    .replaceAll("&amp;", "&")
    .toLowerCase();
}

for (const box of document.querySelectorAll(".long")) {
  if (box instanceof HTMLElement) enliven(box);
}
