// The front page: where to start, and what there is.
import {link, send} from "../api.js";
import {h, icon} from "../dom.js";
import {attempt, heading, tile} from "../parts.js";
import {resultsInOrder, site} from "../site.js";
import {count, date, kindOf} from "../words.js";
import {newStudyDrop} from "./data.js";

export const resultTile = result =>
  tile(link(["results", result.id]), kindOf(result.command).picture, result.name, `${kindOf(result.command).label} · ${date(result.written)}`);

const startDemo = attempt(async () => {
  const made = site.results.find(result => result.command === "demo");
  location.hash = made ? link(["results", made.id]) : link(["jobs", (await send("POST", ["demo"])).id]);
});

export function homePage() {
  const section = (title, tiles) => tiles.length > 0 && [h("h2", title), h(".tiles", tiles)];
  const results = resultsInOrder().map(resultTile);
  if (site.published) {
    return h(".stack", heading({title: "Published results", about: "Browse, search and download. Nothing here can be changed."}), h(".tiles", results));
  }
  document.title = "unplait";
  const studies = site.datasets.map(({id, name, samples, genes, problem}) =>
    tile(link(["data", id]), problem ? "alert" : "table", name, problem ? "Needs attention" : samples ? `${count(samples, "sample")} · ${count(genes, "gene")}` : "Not read yet"));
  return h(".stack",
    h("header.hero",
      h("h1", "From an expression table to a few named, testable signals"),
      h("p", "Find the pathways, cell types and gene networks that differ between your samples. Your files stay on this computer.")),
    h(".split",
      newStudyDrop(),
      h("section.card.stack.tight.demo",
        h("span.badge", icon("play")),
        h("h2", "Or see it work first"),
        h("p.quiet.grow", "Seventeen volunteers were given influenza virus, and gave blood 15 times. Nine fell ill. The demo finds what set them apart."),
        h(".row", h("button", {onclick: startDemo}, "Open the demo")))),
    section("Results", results),
    section("Studies", studies),
    h("p.quiet.small", `Uploads and new results are kept in ${site.work_dir}`));
}
