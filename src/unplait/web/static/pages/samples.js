// The studies of a result, and a study's samples by any annotation.
import {get, link, remember, url} from "../api.js";
import {fill, h} from "../dom.js";
import {figure} from "../figure.js";
import {card, facts, field, select} from "../parts.js";
import {table, withBar} from "../table.js";
import {columnTitle, count, number, percent, spaced} from "../words.js";
import {lvLink} from "./model.js";

export const studyLink = (result, study, feature, by) => h("a", {href: link(["results", result.id, "samples"], {study, feature, by})}, study);

/** One feature's figure, with the choice of annotation. `settings` is changed in place. */
export function activityFigure(result, name, study, settings, onChange = () => {}, first = null) {
  const place = h("");
  const sampled = study.drawn < study.samples ? `, of ${number(study.drawn)} taken evenly from all` : "";
  const draw = () => fill(place, figure(
    url(["results", result.id, "study", "figure"], {study: name, feature: settings.feature, by: settings.by, lines: settings.lines === "-" ? "" : settings.lines}),
    `Each point is a sample${sampled}. This describes, and does not test.`));
  const set = key => value => {
    settings[key] = value;
    remember({by: settings.by, lines: settings.lines || "-"});
    draw();
    onChange(key);
  };
  draw();
  return h(".stack.tight",
    h(".row.ends", first, study.annotations.length > 0 && field("By", select(study.annotations, settings.by, set("by"))),
      study.annotations.length > 1 && field("A line for each", select([["-", "None"], ...study.annotations], settings.lines || "-", set("lines")))),
    place);
}

export async function samplesView(result, _, {query}) {
  const name = query.study ?? "", at = (part, more) => url(["results", result.id, "study", part], {study: name, ...more});
  const study = await get(["results", result.id, "study"], {study: name, feature: query.feature});
  if (study.studies > 1 && !name && !query.all) {
    return card(count(study.studies, "study", "studies"), ["Open one to see its samples, or ", h("a", {href: link(["results", result.id, "samples"], {all: 1})}, "see all the samples together"), "."],
      table(url(["results", result.id, "studies"]), {name: "studies", search: "Search studies", size: 20, cells: {study: each => studyLink(result, each)}, key: "q"}));
  }
  const settings = {...study.best, ...(study.annotations.includes(query.by) && {by: query.by, lines: query.lines})};
  const drawing = h(""), features = h(""), samples = h(""), more = h("p");
  const labels = study.features.map(([key, label]) => [key, `${key} ${spaced(label)}`.trim().slice(0, 44)]);

  function choose(feature) {
    remember({feature, by: settings.by, lines: settings.lines || "-"});
    settings.feature = feature;
    const typing = drawing.contains(document.activeElement);
    drawFeature();
    if (typing) drawing.querySelector("select").focus();
  }

  function drawFeature() {
    const picker = field("Show", select(labels, settings.feature, choose));
    fill(drawing, activityFigure(result, name, study, settings, key => key === "by" && drawFeatures(), picker));
    fill(samples, table(at("samples", {feature: settings.feature}), {name: "samples", search: "Search samples", size: 10}));
    fill(more, result.model && lvLink(result, settings.feature, `About ${settings.feature}`));
  }

  function drawFeatures() {
    const cells = {
      feature: feature => h("button.link", {onclick: () => choose(feature)}, feature),
      explained: share => withBar(percent(Math.max(0, share)), share),
    };
    fill(features, card(settings.by ? `What follows ${settings.by}` : "Features", settings.by && "The share of each one's variance that it accounts for (adjusted R²).",
      table(at("features", {by: settings.by}), {name: "features", search: "Search", size: 10, cells, hidden: settings.by ? ["mean", "sd"] : []})));
  }

  drawFeature();
  drawFeatures();
  return [
    name && h(".card.stack.tight", h("h2.subject", name), facts([["Samples", number(study.samples)], ...Object.entries(study.facts).slice(0, 8).map(([title, value]) => [columnTitle(title), value])], "prose")),
    h(".split", card(`${study.unit[0].toUpperCase()}${study.unit.slice(1)} by annotation`, "", drawing, more), features),
    card("Samples", "", samples),
  ];
}
