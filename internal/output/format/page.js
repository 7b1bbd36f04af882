"use strict";
const table = document.getElementById("findings");
if (table) {
  const [search, severity, type, shown] = ["search", "severity", "type", "shown"].map((id) => document.getElementById(id));
  const rows = Array.from(table.tBodies[0].rows, (row) => ({ row, text: row.textContent.toLowerCase() }));
  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    let count = 0;
    for (const { row, text } of rows) {
      const fits = words.every((word) => text.includes(word)) &&
        ["", row.dataset.severity].includes(severity.value) && ["", row.dataset.type].includes(type.value);
      row.hidden = !fits;
      count += fits;
    }
    shown.textContent = `${count} of ${rows.length} shown`;
  };
  for (const control of [search, severity, type]) control.addEventListener("input", filter);
  filter();
}
