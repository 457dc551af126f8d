// The frame around any result: its heading and tabs, its tables, and how it was made.
import {get, link, send, url} from "../api.js";
import {h, icon} from "../dom.js";
import {mapView} from "../map/view.js";
import {ask, attempt, card, command, heading, later, menu, notes, notice, select} from "../parts.js";
import {site} from "../site.js";
import {table} from "../table.js";
import {bytes, date, kindOf} from "../words.js";
import {resultTile} from "./home.js";
import {geneLink, genePage, lvLink, lvPage, modelView} from "./model.js";
import {reportView} from "./report.js";
import {samplesView} from "./samples.js";

function tablesView(result, [chosen]) {
  const names = result.files.filter(file => file.table).map(file => file.name);
  const name = chosen ?? names.find(each => /^(comparison|fractions|predictions|risk|enrichment|latent_variables|gates)\./.test(each)) ?? names[0];
  const lv = value => (/^LV\d+$/.test(value) ? lvLink(result, value) : value);
  const cells = result.model ? {lv, feature: lv, gene: gene => geneLink(result, gene)} : {};
  const picker = select(names, name, value => (location.hash = link(["results", result.id, "tables", value])), {"aria-label": "Table"});
  return h(".card",
    table(url(["results", result.id, "tables", name]), {name, search: "Search the table", size: 20, cells, key: "q", beside: picker}));
}

function detailsView(result) {
  const remove = attempt(async () => {
    if (!(await ask(`Delete ${result.name}?`, h("p", "Its folder is deleted, with any gates drawn in it. This cannot be undone."), "Delete"))) return;
    await send("DELETE", ["results", result.id]);
    location.hash = "#/";
  });
  const files = result.files.map(({name, bytes: size}) =>
    h("tr", h("td", h("a", {href: url(["results", result.id, "files", name], {download: true}), download: ""}, name)), h("td.number.quiet", bytes(size))));
  return h(".split",
    h(".stack",
      result.summary.length > 0 && card("Summary", "", h("pre", result.summary.join("\n"))),
      result.command_line && card("The command that made it", `With unplait ${result.version}, on ${date(result.written)}.`, command(result.command_line)),
      result.notes?.length > 0 && card("What was done to the input", "", notes(result.notes))),
    h(".stack",
      card("Files", result.folder, files.length ? h("table", h("tbody", files)) : h("p.quiet", "None of its files is published.")),
      result.deletable && h(".row", h("button", {onclick: remove}, icon("trash"), "Delete this result"))));
}

export async function resultPage(key, [section, ...rest], view) {
  const result = await get(["results", key]);
  const tabs = [
    result.has_map && ["map", "Map", mapView],
    result.model && (result.has_model || result.has_features) && ["lvs", "Latent variables", modelView],
    result.has_report && ["report", "Report", reportView],
    result.has_features && ["samples", "Samples", samplesView],
    result.files.some(file => file.table) && ["tables", "Tables", tablesView],
    ["details", site.published ? "Files" : "Command and files", detailsView],
  ].filter(Boolean);
  const current = tabs.find(([name]) => name === (section === "gene" ? "lvs" : section ?? tabs[0][0]));
  if (!current) throw new Error(`${result.name} has no such page.`);
  const draw = section === "gene" ? genePage : section === "lvs" && rest.length ? lvPage : current[2];
  const inside = site.results.filter(other => other.parent === key);
  const steps = (result.next ?? []).map(step => h("a.button", {href: link(["run", step.key], {[step.through]: `result:${key}`})}, icon(kindOf(step.key).picture), step.title));
  return h(current[0] === "map" ? ".stack.result.map-page" : ".stack.result",
    heading({
      kind: kindOf(result.command).label,
      title: result.name,
      actions: steps.length > 0 && menu("Next step", steps, "primary"),
    }),
    h("nav.tabs", {"aria-label": "Views of this result"}, tabs.map(([name, title]) => h("a", {href: link(["results", key, name]), "aria-current": name === current[0] ? "page" : null}, title))),
    inside.length > 0 && current === tabs[0] && h(".tiles", inside.map(resultTile)),
    result.has_drawn_gates && !["map", "samples"].includes(current[0]) && notice("", "This page is about the gates that the map was made with, and not those changed since.",
      !site.published && h("a.button", {href: link(["run", "gate"], {source: `result:${key}`})}, "Report on the present gates")),
    later(Promise.resolve().then(() => draw(result, rest, view))));
}
