// A gene map's page: the toolbar, the map, and the panel of gates.
import {get, link, remember, send, url} from "../api.js";
import {fill, h, icon} from "../dom.js";
import {ask, attempt, field, iconButton, menu, notice, select, toast} from "../parts.js";
import {site} from "../site.js";
import {count} from "../words.js";
import {displayControls} from "./displays.js";
import {Gates} from "./gates.js";
import {gatePanel} from "./panel.js";
import {Scene} from "./scene.js";

const HELP = {
  looking: "Drag to pan, scroll to zoom, and click a gate to choose it.",
  drawing: "Drag around genes, or click corners and then the first. Keys: arrows, Space, Enter, Esc.",
  outline: "Drag a corner or a side to reshape, or the inside to move. Double-click removes a corner.",
};

function geneSearch(scene, query) {
  const {genes} = scene.map, positions = new Map(genes.map((gene, at) => [gene.toUpperCase(), at]));
  const suggestions = h("datalist", {id: "map-genes"});
  const words = () => (positions.has(box.value.trim().toUpperCase()) ? [box.value.trim()] : box.value.split(/[\s,;]+/).filter(Boolean));
  function oninput() {
    const typed = box.value.toUpperCase();
    fill(suggestions, typed && genes.filter(gene => gene.toUpperCase().startsWith(typed)).slice(0, 12).map(value => h("option", {value})));
    scene.seek(words().map(word => positions.get(word.toUpperCase())).filter(at => at !== undefined));
    remember({genes: box.value});
  }
  function onkeydown({key}) {
    const absent = key === "Enter" ? words().filter(word => !positions.has(word.toUpperCase())) : [];
    if (absent.length) toast(`Not on this map: ${absent.slice(0, 10).join(", ")}. A gene that varies little does not pass the filters.`);
  }
  const box = h("input", {type: "search", placeholder: "Find genes", "aria-label": "Find genes", list: suggestions.id, value: query.genes ?? "", oninput, onkeydown});
  if (box.value) oninput();
  return [box, suggestions];
}

function pairedControls(scene, query) {
  const {conditions} = scene.map;
  const state = {on: query.on ?? conditions[0], beside: query.beside ?? conditions[1]};
  const play = h("button", {onclick: () => (play.ariaPressed === "true" ? show() : start())}, icon("play"), "Play");
  play.title = "Play the movement of the genes between conditions";
  function show() {
    play.ariaPressed = false;
    scene.show(state.on, state.beside);
  }
  function start() {
    scene.hand.stop();
    play.ariaPressed = true;
    scene.play(show);
  }
  const set = name => value => {
    remember(Object.assign(state, {[name]: value}));
    scene.hand.stop();
    show();
  };
  show();
  return conditions.length > 0 && h(".row",
    h("label.check", scene.editable ? "Gate on" : "Show", select([...conditions, ["*", "All conditions"]], state.on, set("on"))),
    h("label.check", "beside", select([...conditions, ["*", "Nothing"]], state.beside, set("beside"))),
    play);
}

function finding(address, scene) {
  const find = attempt(async settings => {
    const kept = scene.gates.list.filter(gate => gate.polygon);
    const found = await send("POST", [...address, "find"], {...settings, condition: scene.main.condition, beside: kept});
    if (await scene.gates.change(list => [...found, ...list.filter(gate => gate.polygon)])) toast(`Found ${count(found.length, "gate")}. Those that you drew are kept, and Undo brings the others back.`);
  });
  async function dbscan() {
    const eps = h("input", {type: "number", step: "any", min: 0, placeholder: "From the map"}), least = h("input", {type: "number", min: 2, value: 10, required: true});
    const span = `The map is about ${Math.round(scene.viewport.width)} wide.`;
    if (await ask("DBSCAN", h(".stack", field("Radius (ε)", eps, span), field("Least number of genes within it", least)), "Find gates")) {
      find({method: "dbscan", eps: eps.value ? Number(eps.value) : null, min_points: Number(least.value)});
    }
  }
  return menu("Find gates", [h("button", {onclick: () => find({method: "automatic"})}, "Automatically"), h("button", {onclick: dbscan}, "With DBSCAN…"),
    h("button", {onclick: () => scene.gates.change(() => [])}, "Delete all gates")]);
}

function exporting(address, scene, displays) {
  const item = (label, part, query = () => ({})) => {
    const aim = () => (anchor.href = url([...address, part], {...query(), download: true}));
    const anchor = h("a.button", {download: "", onclick: aim}, label);
    aim();
    return anchor;
  };
  const pictures = (label, part, query = () => ({})) => ["svg", "png"].map(format => item(`${label} (${format.toUpperCase()})`, part, () => ({...query(), format})));
  return menu("Export", [
    pictures("Figure", "figure", displays.settings),
    pictures("Legend", "legend"),
    item("Table of genes (TSV)", "table"),
    scene.map.samples.length > 0 && item("Workbook (Excel)", "workbook"),
    item("Gates as gene sets (GMT)", "gmt"),
    scene.map.conditions.length > 0 && item("Moves between gates (TSV)", "moves"),
  ]);
}

function editing(scene, signal) {
  const {gates, hand} = scene;
  const toggle = () => (hand.drawing ? hand.stop() : hand.start());
  const draw = h("button", {onclick: toggle, title: "Draw a gate (D)"}, icon("polygon"), "Draw a gate");
  const undo = iconButton("undo", "Undo", gates.undo, ""), redo = iconButton("redo", "Redo", gates.redo, "");
  const status = h("span.quiet.small", {role: "status"}), trouble = h(".trouble", {hidden: true});
  function update() {
    undo.disabled = !gates.past.length;
    redo.disabled = !gates.future.length;
    status.textContent = {saved: "Gates saved", saving: "Saving…"}[gates.status] ?? "Not saved";
    trouble.hidden = !["conflict", "failed"].includes(gates.status);
    const {message, retry} = gates.problem ?? {};
    if (!trouble.hidden) {
      fill(trouble, notice("Your last change was not saved", message, retry && h("button", {onclick: retry}, "Make it again"), h("button", {onclick: () => (trouble.hidden = true)}, "Dismiss")));
    }
  }
  gates.addEventListener("status", update);
  scene.addEventListener("draft", () => (draw.ariaPressed = hand.drawing));
  addEventListener("focus", () => hand.draft || gates.refresh(), {signal});
  addEventListener("beforeunload", event => gates.status === "saving" && event.preventDefault(), {signal});
  addEventListener("keydown", event => {
    if (event.target.closest("input, select, dialog")) return;
    const key = event.key.toLowerCase();
    if (event.ctrlKey || event.metaKey) {
      if (key !== "z" && key !== "y") return;
      (key === "y" || event.shiftKey ? gates.redo : gates.undo)();
    } else if (key === "d") toggle();
    else if (key === "escape") hand.draft ? hand.stop() : scene.choose(null);
    else if (key === "delete" && scene.chosen && !hand.drawing) gates.remove(scene.chosen);
    else return;
    event.preventDefault();
  }, {signal});
  update();
  return {buttons: [draw, undo, redo], status, trouble};
}

export async function mapView(result, _, {query, signal}) {
  const address = ["results", result.id, "map"];
  const [map, saved] = await Promise.all([get(address), get([...address, "gates"])]);
  const scene = new Scene(map, new Gates([...address, "gates"], saved), !site.published);
  scene.chosen = scene.gates.find(Number(query.gate))?.number ?? null;
  const paired = pairedControls(scene, query), displays = displayControls([...address, "display"], scene, query);
  const edits = scene.editable && editing(scene, signal), help = h("span.quiet.small.grow");
  const guide = () => (help.textContent = HELP[scene.hand.drawing ? "drawing" : scene.editable && scene.gates.find(scene.chosen)?.polygon ? "outline" : "looking"]);
  scene.addEventListener("draft", guide);
  scene.addEventListener("choose", () => {
    if (!signal.aborted) remember({gate: scene.chosen});
    guide();
  });
  guide();
  scene.element.append(displays.key, edits ? edits.trouble : "", h(".zoom",
    iconButton("add", "Zoom in", () => scene.main.zoom(1.5), ""), iconButton("minus", "Zoom out", () => scene.main.zoom(1 / 1.5), ""), iconButton("fit", "Show the whole map", scene.fit, "")));
  return h(".map",
    h(".stack.tight.stage",
      h(".row.toolbar",
        edits && [edits.buttons, finding(address, scene)], geneSearch(scene, query), h(".grow"),
        edits && h("a.button", {href: link(["run", "remap"], {source: `result:${result.id}`})}, "Filters…"), exporting(address, scene, displays)),
      h(".row", displays.element, paired),
      scene.element,
      h(".row.nowrap", help, h("span.quiet.small", count(map.genes.length, "gene"), edits && " ·"), edits && edits.status)),
    gatePanel(result, scene));
}
