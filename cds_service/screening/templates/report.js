const table = document.getElementById("worklist");
if (table) {
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const headings = [...table.tHead.rows[0].cells];
  const order = new Intl.Collator(undefined, { numeric: true });

  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keyed = rows.map((row) => [row.cells[column].dataset.key ?? row.cells[column].textContent, row]);
    // Blanks go last either way.
    keyed.sort(([a], [b]) => !a - !b || sign * order.compare(a, b));
    body.replaceChildren(...keyed.map(([, row]) => row));
  }));

  document.getElementById("find").addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(" ");
    for (const row of rows) {
      const text = row.textContent.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
}
