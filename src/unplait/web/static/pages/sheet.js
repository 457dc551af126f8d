// Typing or pasting a sample sheet.
import {get, send} from "../api.js";
import {fill, h, icon} from "../dom.js";
import {ask, notice} from "../parts.js";

/** Resolves to whether a new sheet was saved. */
export async function editSheet(key) {
  const {columns, rows} = await get(["data", key, "sheet"]);
  const body = h(".scroll.tall"), problem = h("");
  const input = (row, column) => body.querySelectorAll("tbody tr")[row]?.cells[column]?.firstChild;

  function addColumn(name) {
    columns.push(name);
    for (const row of rows) row.push("");
    draw();
  }

  function paste(event, top, left) {
    const lines = event.clipboardData.getData("text").replace(/\r?\n$/, "").split(/\r?\n/).map(line => line.split("\t"));
    if (lines.length === 1 && lines[0].length === 1) return;
    event.preventDefault();
    lines.slice(0, rows.length - top).forEach((line, down) => line.slice(0, columns.length + 1 - left).forEach((text, across) => {
      input(top + down, left + across).value = rows[top + down][left + across] = text;
    }));
  }

  function move(event, row, column) {
    const step = {Enter: 1, ArrowDown: 1, ArrowUp: -1}[event.key];
    if (!step) return;
    event.preventDefault();
    input(row + step, column)?.select();
  }

  function draw() {
    const titles = columns.map((name, at) => h("th", h("input", {value: name, required: true, placeholder: "Column name", "aria-label": `Name of column ${at + 1}`, oninput: event => (columns[at] = event.target.value)})));
    const cell = (row, line, at) => h("td", h("input", {
      value: row[at],
      "aria-label": `${row[0]}, column ${at}`,
      oninput: event => (row[at] = event.target.value),
      onpaste: event => paste(event, line, at),
      onkeydown: event => move(event, line, at),
    }));
    fill(body, h("table.sheet", h("thead", h("tr", h("th", "Sample"), titles)), h("tbody", rows.map((row, line) => h("tr", h("th", {scope: "row"}, row[0]), columns.map((_, at) => cell(row, line, at + 1)))))));
  }

  if (columns.length) draw();
  else addColumn("group");
  const content = h(".stack.tight.wide", problem, h("p.quiet", "Type, or paste cells from a spreadsheet. Your own file is left as it is."), body,
    h(".row", h("button", {type: "button", onclick: () => addColumn("")}, icon("add"), "Add a column")));
  while (await ask("Sample sheet", content, "Save")) {
    try {
      await send("PUT", ["data", key, "sheet"], {columns, rows});
      return true;
    } catch (error) {
      fill(problem, notice("", error.message));
    }
  }
  return false;
}
