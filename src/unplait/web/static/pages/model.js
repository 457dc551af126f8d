// A model: its list of LVs, an LV's page, and a gene's.
import {get, latest, link, remember, url} from "../api.js";
import {fill, h, icon} from "../dom.js";
import {figure} from "../figure.js";
import {card, facts, field, later, select} from "../parts.js";
import {table, withBar} from "../table.js";
import {number, percent, spaced} from "../words.js";
import {activityFigure, studyLink} from "./samples.js";

// A comparison has no LV pages of its own, so its links lead to the model.
const home = result => (result.has_features ? result.id : result.model);
export const lvLink = (result, lv, text = lv) => h("a", {href: link(["results", home(result), "lvs", lv])}, text);
export const geneLink = (result, gene, kind = "") => h(`a.${kind}`, {href: link(["results", home(result), "gene"], {gene})}, gene);
const lvCells = result => ({lv: lv => lvLink(result, lv), name: (name, row) => (name ? lvLink(result, row.lv, spaced(name)) : h("span.quiet", "no gene set confirmed"))});

export async function modelView(result) {
  const at = (...parts) => ["results", result.id, ...parts];
  const suggest = latest(async q => (q ? get(at("genes"), {q}) : []));
  const onSearch = async (q, place) => {
    const genes = await suggest(q).catch(() => []);
    fill(place, genes.length > 0 && h("span.quiet.small", "Genes:"), genes.map(gene => geneLink(result, gene, "chip")));
  };
  const cells = {...lvCells(result), variance: percent, match: match => match && h("span.chip", match), flags: flags => flags && h("span.chip.warn", {title: flags}, flags.replace(/ \(.*?\)/g, ""))};
  const list = table(url(at("lvs")), {name: "latent variables", search: "Search by name, gene or pathway", size: 20, cells, key: "q", onSearch});
  const model = await get(at("model"));
  return [
    h(".card", facts([
      ["Latent variables", number(model.lvs)], ["With a name", number(model.named)], ["Genes", number(model.genes)],
      ["Gene sets", number(model.gene_sets)], ["Trained on", model.samples && `${number(model.samples)} samples`], ["Species", model.species],
    ])),
    card("Latent variables", "Each is a programme of genes that vary together. It is named after a gene set only if genes hidden from the fit confirm it, at FDR < 0.05. Stability, from 0 to 1, is how well it comes back in halves of the samples.", list),
  ];
}

function networkCard(result, lv, query) {
  const settings = {number: query.number ?? "30", least: query.least ?? "0.3"}, place = h("");
  const draw = change => {
    if (change) remember(Object.assign(settings, change));
    fill(place,
      figure(url(["results", result.id, "lvs", lv, "network"], settings), "Larger genes load more. Orange ones are in the LV's gene sets.",
        h("a.button.plain", {href: url(["results", result.id, "lvs", lv, "links"], {...settings, download: true}), download: ""}, icon("download"), "Links")));
  };
  draw();
  return card("Network of its top genes", "Each gene is linked to the three that load most like it on the other LVs.",
    h(".row.ends",
      field("Genes", select(["15", "30", "50"], settings.number, value => draw({number: value}))),
      field("Least correlation", select(["0", "0.3", "0.5", "0.7", "0.9"], settings.least, value => draw({least: value})))),
    place);
}

async function samplesOf(result, lv, query) {
  const study = await get(["results", result.id, "study"], {feature: lv});
  if (study.studies < 2) return card("Activity in the samples", "", activityFigure(result, "", study, {...study.best, ...query, feature: lv}));
  const cells = {study: (name, row) => studyLink(result, name, lv, row.annotation), score: score => withBar(number(score), score)};
  return card("Studies ranked on it", "By how clearly it splits a study's samples in two. Noise scores up to about 0.55. The annotation is the one that best accounts for the split.",
    table(url(["results", result.id, "ranking"], {feature: lv}), {name: "ranked studies", search: "Search studies", size: 10, cells, hidden: ["silhouette", "difference"], nothing: "No study has four samples."}));
}

export async function lvPage(result, [lv], {query}) {
  const at = (...parts) => url(["results", result.id, "lvs", lv, ...parts]);
  const found = await get(at());
  document.title = `${lv} · ${result.name} · unplait`;
  const step = (other, picture, label) => h("a.button.plain", {href: link(["results", result.id, "lvs", other]), "aria-label": label, title: label}, icon(picture));
  return [
    h(".card.stack.tight",
      h(".row", h("h2.subject.grow", lv, " ", h(found.name ? "span" : "span.quiet", spaced(found.label) || "no gene set confirmed")), step(found.previous, "left", "Previous LV"), step(found.next, "right", "Next LV")),
      facts([["Match", found.match], ["AUC", number(found.auc)], ["FDR", number(found.fdr)], ["Share of variance", percent(found.variance ?? null)], ["Stability", number(found.stability)], ["Warnings", found.flags]])),
    h(".split",
      h(".stack",
        result.has_features && later(samplesOf(result, lv, query)),
        card("Pathways and cell types", "AUC is how well the loadings pick out the set's hidden genes: 0.5 is chance.",
          table(at("gene-sets"), {name: "gene sets", size: 8, cells: {auc: auc => withBar(number(auc), 2 * auc - 1)}, hidden: ["p", "genes_tested"], nothing: "This LV uses no gene set. It may be technical, or biology that the gene sets lack."})),
        card("Gene weights", "", table(at("genes"), {name: "gene weights", search: "Search genes", size: 12, cells: {gene: gene => geneLink(result, gene)}}))),
      h(".stack",
        networkCard(result, lv, query),
        card("Top genes", "", figure(at("loadings"), "Orange genes are in the LV's gene sets.")))),
  ];
}

export async function genePage(result, _, {query}) {
  const at = (...parts) => url(["results", result.id, "gene", ...parts], {gene: query.gene});
  const {gene} = await get(at());
  document.title = `${gene} · ${result.name} · unplait`;
  const users = text => text.split(", ").filter(Boolean).map(lv => [lvLink(result, lv), " "]);
  return [
    h("h2.subject", gene, gene.toUpperCase() !== query.gene.toUpperCase() && h("span.quiet", ` (also called ${query.gene})`)),
    card("The LVs that it belongs to", "Rank is its place among the genes of that LV.",
      table(at("lvs"), {name: "LVs of the gene", size: 10, cells: lvCells(result), nothing: "It loads on no LV."})),
    card("The gene sets that hold it", "", table(at("gene-sets"), {name: "gene sets of the gene", size: 10, cells: {used_by: users}, nothing: "No gene set of this model holds it."})),
  ];
}
