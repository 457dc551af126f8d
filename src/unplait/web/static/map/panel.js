// The list of gates, and all about the chosen one: its means by group, its enrichment and its genes.
import {get, link, url} from "../api.js";
import {fill, h, icon} from "../dom.js";
import {figure} from "../figure.js";
import {empty, iconButton, select} from "../parts.js";
import {table} from "../table.js";
import {briefly, count, number, spaced} from "../words.js";

/** Its content is fetched only once it is opened. */
function folded(title, content) {
  const details = h("details", h("summary.small", title));
  details.addEventListener("toggle", () => details.append(content()), {once: true});
  return details;
}

export function gatePanel(result, scene) {
  const {gates, editable, map} = scene;
  const list = h(".gate-list", {role: "group", "aria-label": "Gates"}), detail = h(".gate.stack"), total = h("h2");
  let by = map.groupings[0]?.name, shown;

  function drawList() {
    const focused = list.contains(document.activeElement);
    total.textContent = count(gates.list.length, "gate");
    fill(list, gates.list.map(gate =>
      h("button", {"aria-pressed": String(gate.number === scene.chosen), title: spaced(gate.annotation), onclick: () => scene.choose(gate.number === scene.chosen ? null : gate.number)},
        h("i.swatch", {style: {background: gate.colour}}), h("span.name", gate.name), h("span.about.quiet", briefly(gate.annotation)), h("span.quiet", number(gate.genes.length)))));
    const current = list.querySelector("[aria-pressed=true]");
    list.classList.toggle("short", Boolean(current));
    requestAnimationFrame(() => current?.scrollIntoView({block: "nearest"}));
    if (focused) (current ?? list.firstChild)?.focus({preventScroll: true});
  }

  function title(gate) {
    if (!editable) return h("h2", gate.name);
    const update = name => event => gates.update(gate.number, {[name]: event.target.value});
    return h(".row.nowrap",
      h("input", {type: "color", name: "colour", value: gate.colour, "aria-label": "Colour of the gate", list: "gate-colours", onchange: update("colour")}),
      h("input.grow", {name: "name", value: gate.name, "aria-label": "Name of the gate", maxLength: 100, onchange: update("name")}),
      iconButton("trash", "Delete the gate", () => gates.remove(gate.number)));
  }

  function findings(gate) {
    // The revision makes a new address of new contents, which a browser then fetches anew.
    const at = (part, more) => url(["results", result.id, "map", "gates", gate.number, part], {revision: gates.revision, ...more});
    const means = h(".stack.tight");
    const numbers = () => table(at("means", {by}), {name: "means by group", size: 12});
    const drawMeans = () => fill(means, map.draws_samples ? [figure(at("figure", {by}), ""), folded("The means as numbers", numbers)] : numbers());
    const choose = value => {
      by = value;
      drawMeans();
    };
    if (gate.genes.length === 0) return empty("No gene is inside it.");
    if (by) drawMeans();
    const seek = gene => h("button.link", {onclick: () => scene.seek([map.genes.indexOf(gene)].filter(position => position >= 0))}, gene);
    const leading = h("p", {"aria-busy": "true"}, "…");
    get(at("leading")).then(genes => fill(leading, genes.map(seek)), error => fill(leading, error.message)).then(() => (leading.ariaBusy = false));
    const sets = {gene_set: name => h("span", {title: spaced(name)}, briefly(name)), fdr: fdr => [h("span.quiet", "FDR "), number(fdr)]};
    return [
      h("section.stack", {"aria-label": "Genes"}, leading,
        folded(`All ${count(gate.genes.length, "gene")}`, () => table(at("genes"), {name: "genes of the gate", size: 10, cells: {gene: seek}}))),
      h("section.stack.brief", {"aria-label": "Enrichment"}, h("h3", "Enrichment"),
        table(at("enrichment"), {name: "enrichment", size: 3, cells: sets, hidden: ["list_size", "set_size", "expected", "fold", "p", "genes", "overlap"], nothing: "No gene set is enriched at FDR < 0.05."})),
      by && h("section.stack", {"aria-label": "Means by group"}, h(".row", h("h3.grow", "Means by group"), select(map.groupings.map(each => each.name), by, choose, {"aria-label": "Group by"})), means),
    ];
  }

  const head = h(".stack.tight"), body = h(".stack");
  function drawDetail() {
    const gate = gates.find(scene.chosen);
    if (!gate) {
      shown = null;
      return fill(detail, empty(gates.list.length ? "Choose a gate to see its genes, enrichment and means." : editable ? "Draw a gate around an island of genes, or let “Find gates” do it." : "This map has no gates."));
    }
    const focused = head.contains(document.activeElement) && document.activeElement.name;
    const redraw = () => {
      scene.hand.start();
      scene.redrawing = gate.number;
    };
    fill(head, title(gate), editable && h(".row",
      h("a.button.plain", {href: link(["run", "zoom"], {source: `result:${result.id}`, gate: String(gate.number)})}, icon("map"), "Map it on its own"),
      h("button.plain", {onclick: redraw}, icon("polygon"), gate.polygon ? "Draw it again" : "Give it an outline")));
    if (!head.isConnected) fill(detail, head, body);
    if (focused) head.querySelector(`[name=${focused}]`).focus();
    const contents = JSON.stringify([gate.number, gate.name, gate.genes]);
    if (contents !== shown) fill(body, findings(gate));
    shown = contents;
  }

  const draw = () => {
    drawList();
    drawDetail();
  };
  scene.addEventListener("choose", draw);
  draw();
  return h("aside.card.panel", {"aria-label": "Gates"}, total, list, detail, h("datalist", {id: "gate-colours"}, map.colours.map(value => h("option", {value}))));
}
