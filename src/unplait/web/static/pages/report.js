// A result's report, rebuilt as part of the app so that its tables download and its figures save.
// Only plain elements and their text are taken over: a report from someone else can bring nothing active with it.
import {link, respond, url} from "../api.js";
import {h, icon} from "../dom.js";
import {embeddedFigure} from "../figure.js";
import {site} from "../site.js";
import {localRows, table} from "../table.js";
import {lvLink} from "./model.js";

const PLAIN = /^(h[2-4]|p|ul|ol|li|dl|dt|dd|b|i|em|strong|code|pre|sub|sup|span|div|section|details|summary|br)$/;
const DROPPED = /^(script|style|input|button|select|template|noscript|svg|canvas)$/;
const CLASSES = ["quiet", "warning", "methods", "side-by-side"];

export async function reportView(result) {
  const address = url(["results", result.id, "files", "report.html"]);
  // Styles go before parsing, since the app's own rules forbid inline ones and the browser would complain.
  const text = (await (await respond(address)).text()).replace(/<style>.*?<\/style>|<meta [^>]*>| style="[^"]*"/gs, "");
  const report = new DOMParser().parseFromString(text, "text/html");
  const stem = result.name.replaceAll("/", "-");
  let figures = 0, tables = 0;

  function asTable(node) {
    const [top, ...lines] = node.rows;
    const columns = [...(top?.cells ?? [])].map(cell => ({name: cell.textContent, numeric: cell.classList.contains("number"), sortable: true}));
    const rows = lines.map(line => [...line.cells].map(cell => cell.textContent.trim()));
    const lv = value => (result.model && /^LV\d+$/.test(value) ? lvLink(result, value) : value);
    const source = localRows(columns, rows, lines.map(line => line.dataset.more));
    return table(source, {name: `${stem}-table-${++tables}`, search: rows.length > 15 && "Search the table", cells: {LV: lv, feature: lv, features: text => text.split(/(, )/).map(lv)}});
  }

  /** A link to the report of a result inside this one leads to that result, and one to an LV to its page. */
  function asLink(node, children) {
    if (result.model && /^LV\d+$/.test(node.textContent)) return lvLink(result, node.textContent);
    const inner = site.results.find(other => other.parent === result.id && node.getAttribute("href") === `${other.name.split("/").at(-1)}/report.html`);
    return inner ? h("a", {href: link(["results", inner.id, "report"])}, children) : children;
  }

  function rebuild(node) {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    const tag = node.localName;
    if (!tag || DROPPED.test(tag)) return null;
    if (tag === "table") return asTable(node);
    if (tag === "figure" || tag === "img") {
      const source = (tag === "img" ? node : node.querySelector("img"))?.getAttribute("src") ?? "";
      return /^data:image\/(svg\+xml|png|gif);base64,/.test(source) && embeddedFigure(source, node.querySelector("figcaption")?.textContent, `${stem}-figure-${++figures}`);
    }
    const children = [...node.childNodes].map(rebuild);
    if (tag === "a") return asLink(node, children);
    return PLAIN.test(tag) ? h([tag, ...CLASSES.filter(name => node.classList.contains(name))].join("."), children) : children;
  }

  const words = selector => report.querySelector(selector)?.textContent;
  return h("article.card.report",
    h(".heading", h(".grow", h("h2", words("h1")), h("p", words("header .quiet"))),
      h("a.button.plain", {href: url(address, {download: true}), download: ""}, icon("download"), "Save as one page")),
    [...(report.querySelector("main")?.childNodes ?? [])].map(rebuild));
}
