// The map on the screen: which points are shown in which colours, and what the hand does to the gates.
import {fill, h} from "../dom.js";
import {count, number} from "../words.js";
import {contains, within} from "./geometry.js";
import {Hand} from "./hand.js";
import * as marks from "./marks.js";
import {Plot, Viewport} from "./plot.js";

const GREY = 0xc4cad1, BLUE = 0x0072b2, ORANGE = 0xd55e00, INK = 0x1d2935;
const MOVE_MS = 1400, REST_MS = 500;
export const asNumber = colour => parseInt(colour.slice(1), 16);
const faded = colour => 0x999999 + [0, 8, 16].reduce((sum, shift) => sum + (Math.floor(0.4 * ((colour >> shift) & 255)) << shift), 0);
const median = values => values.sort((a, b) => a - b)[values.length >> 1];

/** A paired map has each gene once for each condition. A plot shows one condition, or with null all of them. */
export class Scene extends EventTarget {
  chosen = null; // a gate's number
  found = []; // genes that were searched for
  redrawing = null; // the gate whose outline is being drawn anew
  display = {palette: "gates"};
  #drafted = null;
  #playing = 0;

  constructor(map, gates, editable) {
    super();
    Object.assign(this, {map, gates, editable, xs: Float64Array.from(map.x), ys: Float64Array.from(map.y), viewport: new Viewport()});
    this.main = this.#plot("Gene map. Arrow keys pan, plus and minus zoom.");
    this.beside = this.#plot("The same genes in another condition");
    this.hand = this.main.hand;
    this.element = h(".plots", this.main.element, this.beside.element);
    this.fit();
    gates.addEventListener("change", () => this.choose(gates.find(this.chosen) ? this.chosen : null));
  }

  fit = () => this.viewport.fit(this.xs, this.ys);

  #plot(label) {
    const plot = new Plot(this.viewport, label);
    Object.assign(plot, {condition: null, first: 0, caption: h(".caption"), tip: h(".tip", {hidden: true}), centres: []});
    plot.element.append(plot.caption, plot.tip);
    plot.decorate = context => this.#decorate(plot, context);
    plot.hand = new Hand(plot, {
      outline: () => (this.editable && plot === this.main && this.#isOn(plot, this.gates.find(this.chosen)) ? this.gates.find(this.chosen).polygon : null),
      click: (place, point, onChosen) => onChosen || this.#click(plot, place, point),
      hover: point => this.#hover(plot, point),
      draft: polygon => this.#draft(polygon),
      drawn: polygon => this.#drawn(polygon),
      reshaped: polygon => this.gates.reshape(this.chosen, polygon),
    });
    return plot;
  }

  /** Whether a gate's outline belongs on this plot. */
  #isOn(plot, gate) {
    return Boolean(gate?.polygon) && !this.#playing && (!gate.condition || gate.condition === plot.condition);
  }

  show(condition, beside) {
    cancelAnimationFrame(this.#playing);
    this.#playing = 0;
    for (const [plot, name] of [[this.main, condition], [this.beside, beside]]) {
      const at = this.map.conditions.indexOf(name), size = at < 0 ? this.xs.length : this.map.genes.length, first = Math.max(at, 0) * size;
      Object.assign(plot, {condition: at < 0 ? null : name, first, xs: this.xs.subarray(first, first + size), ys: this.ys.subarray(first, first + size)});
      plot.caption.textContent = this.map.conditions.length ? `${this.map.across}: ${plot.condition ?? "all"}` : "";
    }
    this.beside.element.hidden = !this.beside.condition;
    this.recolour();
  }

  choose(gate) {
    this.chosen = gate;
    this.recolour();
    this.dispatchEvent(new Event("choose"));
  }

  recolour() {
    const {values, limits, palette} = this.display, {labels, list} = this.gates;
    const ofGate = new Map(list.map(gate => [gate.number, !this.chosen || gate.number === this.chosen ? asNumber(gate.colour) : faded(asNumber(gate.colour))]));
    const ramp = this.map.ramps[palette]?.map(asNumber);
    const share = point => (values[point] === null ? -1 : Math.min(1, Math.max(0, (values[point] - limits[0]) / (limits[1] - limits[0] || 1))));
    const found = new Set(this.found), isFound = point => found.has(point % this.map.genes.length);
    const shaded = point => (share(point) < 0 ? GREY : ramp[Math.round(share(point) * (ramp.length - 1))]);
    // What stands out is drawn last, at the greatest height.
    const [colourOf, height] = {
      gates: [point => ofGate.get(labels[point]) ?? (this.chosen ? faded(GREY) : GREY), point => (labels[point] > 0) + (labels[point] === this.chosen)],
      found: [point => (isFound(point) ? ORANGE : GREY), isFound],
      none: [() => BLUE, () => 0],
      sequential: [shaded, share],
      diverging: [shaded, point => (share(point) < 0 ? -1 : Math.abs(share(point) - 0.5))],
    }[palette];
    for (const plot of [this.main, this.beside].filter(each => !each.element.hidden)) {
      const points = Array.from(plot.xs, (_, at) => plot.first + at), heights = points.map(height);
      plot.colours = plot.ownColours = Uint32Array.from(points, colourOf);
      plot.order = Uint32Array.from(points.keys()).sort((a, b) => heights[a] - heights[b]);
      const members = Map.groupBy(points, point => labels[point]);
      plot.centres = list.filter(gate => members.has(gate.number)).map(gate => [gate, [this.xs, this.ys].map(axis => median(members.get(gate.number).map(point => axis[point])))]);
      plot.redraw();
    }
  }

  /** Centre on some genes, by their positions in map.genes, and ring them. */
  seek(genes) {
    this.found = genes;
    if (this.display.palette === "found") this.recolour();
    if (genes.length === 1 && this.viewport.zoom > 1) Object.assign(this.viewport, {x: this.main.xs[genes[0]], y: this.main.ys[genes[0]]});
    this.viewport.changed();
  }

  /** Each gene glides from one condition to the next, in the colour that it has now. */
  play(onEnd) {
    const {conditions, genes} = this.map, plot = this.main, size = genes.length, started = performance.now();
    this.show(plot.condition ?? conditions[0], this.beside.condition);
    Object.assign(plot, {xs: new Float64Array(size), ys: new Float64Array(size)});
    const frame = () => {
      const elapsed = performance.now() - started, from = Math.floor(elapsed / (MOVE_MS + REST_MS));
      const last = conditions.length - 1, to = Math.min(from + 1, last), moving = (elapsed % (MOVE_MS + REST_MS)) - REST_MS;
      if (!plot.element.isConnected || (from >= last && moving > 0) || from > last) return onEnd();
      const share = (1 - Math.cos((Math.PI * Math.max(0, moving)) / MOVE_MS)) / 2;
      for (let gene = 0; gene < size; gene++) {
        plot.xs[gene] = this.xs[from * size + gene] * (1 - share) + this.xs[to * size + gene] * share;
        plot.ys[gene] = this.ys[from * size + gene] * (1 - share) + this.ys[to * size + gene] * share;
      }
      plot.caption.textContent = `${this.map.across}: ${conditions[from]}${moving > 0 ? ` → ${conditions[to]}` : ""}`;
      plot.redraw();
      this.#playing = requestAnimationFrame(frame);
    };
    frame();
  }

  #click(plot, [x, y], point) {
    const around = this.gates.list.findLast(gate => this.#isOn(plot, gate) && contains(gate.polygon, x, y));
    this.choose(around?.number ?? ((point >= 0 && this.gates.labels[plot.first + point]) || null));
  }

  #hover(plot, point) {
    if (point === (plot.hovered ?? -1)) return;
    plot.hovered = point;
    plot.tip.hidden = point < 0;
    for (const each of this.viewport.plots) each.redraw(false);
    if (point < 0) return;
    const {genes, conditions} = this.map, at = plot.first + point, gate = this.gates.find(this.gates.labels[at]);
    const value = this.map.ramps[this.display.palette] ? this.display.values[at] : null;
    const [x, y] = plot.toScreen([plot.xs[point], plot.ys[point]]), about = [conditions[Math.floor(at / genes.length)], gate?.name, number(value)];
    fill(plot.tip, h("b", genes[at % genes.length]), about.filter(Boolean).map(text => ` · ${text}`));
    Object.assign(plot.tip.style, {top: `${Math.max(4, y - 36)}px`, left: `${Math.max(4, Math.min(x - 20, plot.width - plot.tip.offsetWidth - 4))}px`});
  }

  /** While an outline is in the hand, its genes are counted, and picked out in the other condition. */
  #draft(polygon) {
    const size = this.map.genes.length, {main, beside} = this;
    this.#drafted = polygon?.length > 2 ? new Set(within(polygon, main.xs, main.ys).map(point => point % size)) : null;
    if (!beside.element.hidden) {
      beside.colours = this.#drafted ? beside.ownColours.map((_, gene) => (this.#drafted.has(gene) ? INK : GREY)) : beside.ownColours;
      beside.redraw();
    }
    if (!polygon) this.redrawing = null;
    this.dispatchEvent(new Event("draft"));
  }

  async #drawn(polygon) {
    const condition = this.main.condition, {gates} = this;
    if (this.redrawing) await gates.reshape(this.redrawing, polygon, {condition});
    else if (await gates.change(list => [...list, {polygon, condition}])) this.choose(gates.list.at(-1).number);
  }

  #decorate(plot, context) {
    const {hand} = plot, size = this.map.genes.length, labels = [];
    const chosen = this.gates.find(this.chosen), reshaping = hand.draft && !hand.drawing && !this.redrawing && this.#isOn(plot, chosen) && hand.draft.length > 2;
    for (const gate of this.gates.list.filter(each => this.#isOn(plot, each))) {
      const corners = gate.polygon.map(plot.toScreen), isChosen = gate === chosen;
      marks.outline(context, corners, gate.colour, {chosen: isChosen && !hand.draft, dashed: isChosen && reshaping});
      if (isChosen && !hand.draft && this.editable && plot === this.main) marks.handles(context, corners, gate.colour, true);
    }
    if (hand.draft) {
      const corners = hand.draft.map(plot.toScreen), cursor = hand.drawing && hand.cursor ? [plot.toScreen(hand.cursor)] : [];
      marks.outline(context, [...corners, ...cursor], "#1d2935", {chosen: true});
      if (corners.length < 40) marks.handles(context, corners, "#1d2935", false);
      if (hand.drawing) marks.cross(context, cursor[0] ?? [plot.width / 2, plot.height / 2]);
      if (this.#drafted) labels.push([count(this.#drafted.size, "gene"), [corners[0][0], Math.min(...corners.map(([, y]) => y)) - 14]]);
    }
    const hovered = this.viewport.plots.filter(each => each.hovered >= 0).map(each => each.hovered % size);
    const placesOf = gene => Array.from({length: plot.xs.length / size}, (_, copy) => plot.toScreen([plot.xs[copy * size + gene], plot.ys[copy * size + gene]]));
    marks.rings(context, [...(this.display.palette === "found" ? [] : this.found), ...hovered].flatMap(placesOf));
    for (const gene of this.found.slice(0, 30)) labels.push(...placesOf(gene).map(([x, y]) => [this.map.genes[gene], [x, y - 15]]));
    const centres = this.#playing ? [] : plot.centres.toSorted(([a], [b]) => (b === chosen) - (a === chosen));
    if (this.display.palette === "gates") labels.push(...centres.map(([gate, centre]) => [gate.name === `gate${gate.number}` ? String(gate.number) : gate.name, plot.toScreen(centre)]));
    marks.names(context, labels);
  }
}
