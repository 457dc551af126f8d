// The mouse and the keyboard on a map: panning, zooming, and drawing, reshaping and moving gates.
import {contains, midpoints, simplified} from "./geometry.js";

const GRAB = 8; // pixels
const ARROWS = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]};

/**
 * `map` says what may be touched and hears what was done: outline(), click(), hover(), draft(), drawn() and reshaped().
 * `this.draft` is the polygon in the hand.
 */
export class Hand {
  drawing = false;
  draft = null;
  cursor = null;
  #drag = null;

  constructor(plot, map) {
    Object.assign(this, {plot, map});
    const {element} = plot;
    element.tabIndex = 0;
    element.role = "application";
    element.addEventListener("pointerdown", event => event.button === 0 && this.#press(event));
    element.addEventListener("pointermove", event => this.#move(this.#place(event)));
    element.addEventListener("pointerup", event => this.#release(this.#place(event)));
    element.addEventListener("pointercancel", () => this.stop());
    element.addEventListener("pointerleave", () => map.hover(-1));
    element.addEventListener("dblclick", event => (this.drawing ? this.finish() : this.#dropCorner(this.#place(event))));
    element.addEventListener("keydown", event => !event.ctrlKey && !event.metaKey && this.#key(event) && event.preventDefault());
    element.addEventListener("wheel", event => {
      event.preventDefault();
      plot.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : event.ctrlKey ? 0.01 : 0.002)), this.#place(event));
      map.hover(-1);
    }, {passive: false});
  }

  start() {
    this.drawing = true;
    this.#set([]);
    this.plot.element.style.cursor = "crosshair";
    this.plot.element.focus({preventScroll: true});
  }

  stop() {
    Object.assign(this, {drawing: false, cursor: null});
    this.#drag = null;
    this.plot.element.style.cursor = "";
    this.#set(null);
  }

  async finish() {
    const polygon = this.draft;
    if (!polygon || polygon.length < 3) return;
    this.drawing = false; // the outline stays in sight until it is saved
    await this.map.drawn(polygon);
    if (this.draft === polygon) this.stop();
  }

  async #reshape(polygon) {
    this.#set(polygon);
    await this.map.reshaped(polygon);
    if (this.draft === polygon) this.#set(null);
  }

  #set(draft) {
    this.draft = draft;
    this.map.draft(draft);
    this.plot.redraw(false);
  }

  #place(event) {
    const {left, top} = this.plot.element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  #near(corners, [x, y]) {
    return corners.map(this.plot.toScreen).findIndex(corner => Math.hypot(corner[0] - x, corner[1] - y) <= GRAB);
  }

  #outline() {
    const saved = this.map.outline();
    return saved && (this.draft ?? saved);
  }

  /** What a drag from here would do to the chosen gate, as a function of where it ends. */
  #grip(place) {
    const polygon = this.#outline(), [x, y] = this.plot.toMap(place);
    if (!polygon) return null;
    const corner = this.#near(polygon, place), side = this.#near(midpoints(polygon), place);
    if (corner >= 0) return to => polygon.with(corner, to);
    if (side >= 0) return to => polygon.toSpliced(side + 1, 0, to);
    return contains(polygon, x, y) ? ([toX, toY]) => polygon.map(([a, b]) => [a + toX - x, b + toY - y]) : null;
  }

  #press(event) {
    const place = this.#place(event);
    this.plot.element.setPointerCapture(event.pointerId);
    this.#drag = {from: place, last: place, moved: false, grip: !this.drawing && this.#grip(place), lasso: this.drawing && !this.draft.length};
  }

  #move(place) {
    const drag = this.#drag, {plot} = this;
    this.cursor = this.drawing ? plot.toMap(place) : null;
    if (!drag) {
      if (this.drawing) return plot.redraw(false);
      plot.element.style.cursor = this.#grip(place) ? "move" : "";
      return this.map.hover(plot.nearest(place));
    }
    drag.moved ||= Math.hypot(place[0] - drag.from[0], place[1] - drag.from[1]) > 4;
    if (!drag.moved) return;
    this.map.hover(-1);
    if (drag.lasso) this.#set([...(this.draft.length ? this.draft : [plot.toMap(drag.from)]), plot.toMap(place)]);
    else if (drag.grip) this.#set(drag.grip(plot.toMap(place)));
    else plot.pan(place[0] - drag.last[0], place[1] - drag.last[1]);
    drag.last = place;
  }

  #release(place) {
    const drag = this.#drag;
    this.#drag = null;
    if (!drag) return;
    if (!drag.moved) return this.drawing ? this.#addCorner(place) : this.map.click(this.plot.toMap(place), this.plot.nearest(place), Boolean(drag.grip));
    if (drag.grip) this.#reshape(this.draft);
    if (drag.lasso) {
      this.#set(simplified(this.draft, 2 / this.plot.scale));
      this.finish();
    }
  }

  #addCorner(place) {
    if (this.draft.length > 2 && this.#near(this.draft.slice(0, 1), place) === 0) this.finish();
    else if (this.#near(this.draft.slice(-1), place) < 0) this.#set([...this.draft, this.plot.toMap(place)]);
  }

  #dropCorner(place) {
    const polygon = this.#outline(), corner = polygon ? this.#near(polygon, place) : -1;
    if (corner >= 0 && polygon.length > 3) this.#reshape(polygon.toSpliced(corner, 1));
  }

  /** Returns whether the key meant something. Without a mouse, corners go at the centre, and the map moves under it. */
  #key({key, shiftKey}) {
    const {plot} = this, centre = [plot.width / 2, plot.height / 2], polygon = this.#outline();
    if (Object.hasOwn(ARROWS, key)) {
      const [across, down] = ARROWS[key];
      if (shiftKey && polygon && !this.drawing) this.#reshape(polygon.map(([x, y]) => [x + (6 * across) / plot.scale, y - (6 * down) / plot.scale]));
      else plot.pan(-24 * across, -24 * down);
      if (this.drawing) this.cursor = plot.toMap(centre);
    } else if ("+=-".includes(key)) plot.zoom(key === "-" ? 0.8 : 1.25);
    else if (!this.drawing) return false;
    else if (key === " ") this.#addCorner(centre);
    else if (key === "Enter") this.finish();
    else if (key === "Backspace") this.#set(this.draft.slice(0, -1));
    else return false;
    return true;
  }
}
