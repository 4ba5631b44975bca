const search = document.querySelector("input[type=search]");
const naturally = new Intl.Collator(undefined, { numeric: true }).compare;

const plain = (text) => ` ${text.toLowerCase().split(/[^\p{L}\p{N}]+/u).filter(Boolean).join(" ")} `;
const everyRow = [...document.querySelectorAll("tbody tr")];

// The words are one phrase. It is sought in verdicts and names, and only failing that in all text.
function matcher() {
  if (!search.value.trim()) return () => true;
  const phrase = plain(search.value).replace(/(\D) $/, "$1"); // a number must be whole
  const named = (row) => plain(row.dataset.verdict).startsWith(phrase) || plain(row.dataset.name).includes(phrase);
  const isVerdict = ["healthy", "mild", "severe"].includes(phrase.trim());
  return isVerdict || everyRow.some(named) ? named : (row) => plain(row.textContent).includes(phrase);
}

for (const table of document.querySelectorAll("table")) {
  const body = table.tBodies[0];
  const more = Object.assign(document.createElement("button"), { className: "screen" });
  let limit = LISTED;
  table.parentNode.after(more);

  function filter() {
    const wanted = matcher();
    let matches = 0;
    for (const row of [...body.rows]) {
      row.hidden = !wanted(row) || ++matches > limit;
    }
    more.hidden = matches <= limit;
    more.textContent = `Show all ${matches}`;
  }

  function showAll() {
    limit = Infinity;
    filter();
  }

  function sortBy(head) {
    const sign = head.ariaSort === "ascending" ? -1 : 1;
    for (const other of head.parentNode.cells) other.ariaSort = null;
    head.ariaSort = sign > 0 ? "ascending" : "descending";
    const cells = [...body.rows].map((row) => row.cells[head.cellIndex]);
    cells.sort((a, b) =>
      sign * (a.dataset.key ? a.dataset.key - b.dataset.key || 0 : naturally(a.textContent, b.textContent)));
    body.replaceChildren(...cells.map((cell) => cell.parentNode));
    filter();
  }

  for (const head of table.tHead.rows[0].cells) head.onclick = () => sortBy(head);
  more.onclick = showAll;
  addEventListener("beforeprint", showAll);
  search.addEventListener("input", filter);
  filter();
}
