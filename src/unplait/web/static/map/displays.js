// Choosing how the points are coloured, and the key to those colours.
import {get, latest, remember} from "../api.js";
import {fill, h} from "../dom.js";
import {attempt, select} from "../parts.js";
import {number} from "../words.js";

const KINDS = [["gate", "Gates"], ["plain", "Plain"], ["expression", "Expression"], ["relative", "Relative to the mean"], ["rank", "Rank"], ["ratio", "Ratio of two groups"], ["density", "Density"], ["highlight", "Genes searched for"]];
const OF_SAMPLES = ["expression", "relative", "rank", "ratio"];

/** `settings()` is what the server needs to draw the same figure. */
export function displayControls(address, scene, query) {
  const {samples, groupings, ramps} = scene.map;
  const groups = groupings.flatMap(({name, levels}) => levels.map(level => [`${name}=${level}`, `${name}: ${level}`]));
  // A published map may have neither samples nor groups to compare.
  const kinds = KINDS.filter(([kind]) => (kind === "ratio" ? groups.length > 1 : !["relative", "rank"].includes(kind) || groups.length + samples.length > 0));
  const state = {kind: kinds.some(([kind]) => kind === query.kind) ? query.kind : "gate", of: query.of ?? "", versus: query.versus ?? ""};
  const element = h(".row"), key = h(".key"), load = latest(async own => own ?? get(address, {...settings(), condition: null}));

  function settings() {
    const {kind, of, versus} = state, [what, name] = [of.slice(0, 1), of.slice(2)];
    const whose = OF_SAMPLES.includes(kind) ? {sample: what === "s" && name, group: what === "g" && name} : {};
    const genes = kind === "highlight" && scene.found.map(gene => scene.map.genes[gene]).join(" ");
    return {kind: genes === "" ? "plain" : kind, genes, ...whose, versus: kind === "ratio" && versus, condition: scene.main.condition};
  }

  const paint = attempt(async () => {
    const {kind} = state, own = {gate: {palette: "gates"}, plain: {palette: "none"}, highlight: {palette: "found"}}[kind];
    element.ariaBusy = true;
    scene.display = await load(own).finally(() => (element.ariaBusy = false));
    scene.recolour();
    const {palette, limits, label} = scene.display, ramp = ramps[palette];
    key.hidden = !ramp;
    if (ramp) fill(key, h("", label), h(".ramp", {style: {background: `linear-gradient(90deg, ${ramp})`}}), h(".row", h("span.grow", number(limits[0])), number(limits[1])));
  });

  function change(changes) {
    Object.assign(state, changes);
    const {kind} = state, ofGroups = groups.map(([value, label]) => [`g:${value}`, label]);
    const choices = kind === "ratio" ? ofGroups : [...(kind === "expression" ? [["", "Mean of all samples"]] : []), ...ofGroups, ...samples.map(name => [`s:${name}`, name])];
    if (OF_SAMPLES.includes(kind) && !choices.some(([value]) => value === state.of)) state.of = choices[kind === "ratio" ? 1 : 0][0];
    const others = groups.filter(([value]) => `g:${value}` !== state.of);
    if (!others.some(([value]) => value === state.versus)) state.versus = others[0]?.[0] ?? "";
    if (changes) remember({kind: kind === "gate" ? null : kind, of: OF_SAMPLES.includes(kind) && state.of, versus: kind === "ratio" && state.versus});
    const focused = element.contains(document.activeElement) && document.activeElement.name;
    const picker = (name, label, options) => select(options, state[name], value => change({[name]: value}), {name, "aria-label": label, title: label});
    fill(element,
      h("label.check", "Colour by", picker("kind", "Colour by", kinds)),
      OF_SAMPLES.includes(kind) && picker("of", "Sample or group", choices),
      kind === "ratio" && [h("span.quiet", "over"), picker("versus", "Against", others)]);
    if (focused) element.querySelector(`[name=${focused}]`).focus();
    paint();
  }

  change();
  return {element, key, settings};
}
