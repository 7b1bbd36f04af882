"use strict";
const table = document.getElementById("findings");
if (table) {
  const [search, shown] = ["search", "shown"].map((id) => document.getElementById(id));
  // Each list filters by the rows' attribute of its own name.
  const lists = Array.from(document.querySelectorAll(".filters select"));
  const rows = Array.from(table.tBodies[0].rows, (row) => ({ row, text: row.textContent.toLowerCase() }));

  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    let count = 0;
    for (const { row, text } of rows) {
      // A row can stand for findings of several types.
      const valuesOf = (list) => (list.id === "type" ? row.dataset.type.split(" ") : [row.dataset[list.id]]);
      const fits = words.every((word) => text.includes(word)) && lists.every((list) => ["", ...valuesOf(list)].includes(list.value));
      row.hidden = !fits;
      count += fits;
    }
    shown.textContent = `${count} of ${rows.length} shown`;
  };

  for (const control of [search, ...lists]) control.addEventListener("input", filter);
  filter();

  // A link leads to its finding whatever the filters hide.
  window.addEventListener("hashchange", () => {
    const row = document.getElementById(location.hash.slice(1))?.closest("tr");
    if (row?.hidden) {
      for (const control of [search, ...lists]) control.value = "";
      filter();
      row.scrollIntoView();
    }
  });
}
