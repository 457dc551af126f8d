// The one table: searched, sorted, paged and downloaded, whether its rows are on the server or in the page.
import {currentQuery, get, latest, remember, url} from "./api.js";
import {fill, h, icon} from "./dom.js";
import {empty, iconButton, loading, notice, save} from "./parts.js";
import {columnTitle, count, number, spaced} from "./words.js";

/**
 * `source` is an address, or what localRows() gives. `cells` draws some columns its own way, `hidden` leaves some to the
 * download, and a `key` keeps the search, order and page in the view's address.
 */
export function table(source, {name, search, size = 15, cells = {}, hidden = [], nothing = "There is nothing to show.", key, onSearch, beside} = {}) {
  const saved = key ? currentQuery() : {};
  const view = {q: saved[key] ?? "", sort: saved[`${key}_sort`], descending: Boolean(saved[`${key}_down`]), offset: Number(saved[`${key}_from`]) || 0};
  const remote = typeof source === "string";
  const load = latest(async () => (remote ? get(source, {...view, limit: size}) : source.page(view, size)));
  const body = h(".scroll", loading()), status = h("span.quiet.small.grow", {role: "status"});
  const back = iconButton("left", "Previous rows", () => show({offset: Math.max(0, view.offset - size)}));
  const forward = iconButton("right", "Next rows", () => show({offset: view.offset + size}));
  const download = remote
    ? h("a.button.plain", {download: ""}, icon("download"), "Download")
    : h("button.plain", {onclick: () => save(source.file(view), `${name}.tsv`)}, icon("download"), "Download");
  download.setAttribute("aria-label", `Download ${name}`);
  const box = search && h("input", {type: "search", placeholder: search, "aria-label": search, value: view.q, oninput: () => show({q: box.value, offset: 0})});
  const more = h(".row.grow");
  const element = h(".stack.tight", box && h(".row", beside, box, more), body, h(".row", status, back, forward, download));

  function header({name: column, numeric, sortable}) {
    const sorted = view.sort === column;
    const onclick = async () => {
      await show({sort: column, descending: sorted ? !view.descending : numeric && !/^(p|fdr|rank)$/.test(column), offset: 0});
      body.querySelector("th[aria-sort] button")?.focus();
    };
    const order = sorted ? (view.descending ? "descending" : "ascending") : null;
    return h(numeric ? "th.number" : "th", {scope: "col", "aria-sort": order}, sortable ? h("button", {onclick}, columnTitle(column)) : columnTitle(column));
  }

  function cell(column, row) {
    const value = row[column.name], text = String(value ?? "");
    const drawn = Object.hasOwn(cells, column.name) && value !== null ? cells[column.name](value, row) : /^(name|gene_set)$/.test(column.name) ? spaced(text) : number(value);
    if (column.numeric) return h("td.number", drawn);
    if (/^(top[_ ])?genes$/i.test(column.name)) return h("td.clipped", {title: text}, drawn);
    return text.length > 24 ? h("td.long", {title: text.length > 60 ? text : null}, h("", drawn)) : h("td", drawn);
  }

  async function show(change) {
    Object.assign(view, change);
    if (key && change) remember({[key]: view.q, [`${key}_sort`]: view.sort, [`${key}_down`]: view.descending, [`${key}_from`]: view.offset || null});
    if (remote) download.href = url(source, {...view, offset: null, download: true});
    if (!change || "q" in change) onSearch?.(view.q, more);
    element.ariaBusy = true;
    try {
      const {columns, rows, total, width} = await load();
      const shown = columns.filter(column => !hidden.includes(column.name));
      const records = rows.map(row => Object.fromEntries(columns.map((column, at) => [column.name, row[at]])));
      const grid = h("table", {"aria-label": name}, h("thead", h("tr", shown.map(header))), h("tbody", records.map(row => h("tr", shown.map(column => cell(column, row))))));
      fill(body, total ? grid : empty(view.q ? `Nothing matches “${view.q}”.` : nothing));
      const range = total > size ? `${number(view.offset + 1)}–${number(view.offset + rows.length)} of ${number(total)}` : count(total, "row");
      status.textContent = (total ? range : "") + (width > columns.length ? ` · the first ${columns.length} of ${number(width)} columns` : "");
      back.hidden = forward.hidden = total <= size;
      back.disabled = view.offset === 0;
      forward.disabled = view.offset + size >= total;
      download.hidden = !total;
    } catch (error) {
      fill(body, notice("", error.message));
    }
    element.ariaBusy = false;
  }

  back.hidden = forward.hidden = true;
  show();
  return element;
}

/** Rows of text that are already in the page. `more` is text to search beside each. */
export function localRows(columns, rows, more = []) {
  function arranged({q, sort, descending}) {
    const words = q.toLowerCase().split(/\s+/), at = columns.findIndex(column => column.name === sort);
    const found = rows.filter((row, line) => words.every(word => `${row.join(" ")} ${more[line] ?? ""}`.toLowerCase().includes(word)));
    const value = text => parseFloat(text.replaceAll(",", ""));
    const compare = columns[at]?.numeric ? (a, b) => value(a) - value(b) : (a, b) => a.localeCompare(b, undefined, {numeric: true});
    return at < 0 ? found : found.sort((a, b) => !a[at] - !b[at] || (descending ? -1 : 1) * compare(a[at], b[at]));
  }
  // A spreadsheet would run a leading = + - or @ as a formula.
  const asText = text => text.replace(/\s/g, " ").replace(/^(?=[=+@-])(?!.[\d.]*(e[+-]\d+)?$)/, "'").replace(/^.*".*$/, all => `"${all.replaceAll('"', '""')}"`);
  const line = row => row.map((text, at) => asText(columns[at]?.numeric ? text.replaceAll(",", "") : text)).join("\t") + "\n";
  return {
    page(view, size) {
      const found = arranged(view);
      return {columns, rows: found.slice(view.offset, view.offset + size), total: found.length};
    },
    file: view => new Blob([columns.map(column => column.name), ...arranged(view)].map(line)),
  };
}

/** A number with a bar of its share of `whole`. */
export const withBar = (text, share) => [text, h("span.bar", h("i", {style: {width: `${100 * Math.min(1, Math.max(0, share))}%`}}))];
