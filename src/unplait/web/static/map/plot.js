// Points on a canvas, with a second canvas above it for whatever moves with the hand.
import {h} from "../dom.js";
import {bounds} from "./geometry.js";

const MARGIN = 28;

/** What part of the map is in sight. Plots that share one pan and zoom together. */
export class Viewport {
  plots = [];

  fit(xs, ys) {
    const {left, right, bottom, top} = bounds(xs, ys);
    Object.assign(this, {x: (left + right) / 2, y: (bottom + top) / 2, width: right - left || 1, height: top - bottom || 1, zoom: 1});
    this.changed();
  }

  changed() {
    for (const plot of this.plots) plot.redraw();
  }
}

/** The opacity of each pixel of a round dot. */
function stamp(radius) {
  const reach = Math.ceil(radius - 0.5), pixels = [];
  for (let down = -reach; down <= reach; down++) {
    for (let across = -reach; across <= reach; across++) {
      const cover = Math.min(1, radius + 0.5 - Math.hypot(across, down));
      if (cover > 0.1) pixels.push([across, down, Math.round(230 * cover)]);
    }
  }
  return {reach, pixels};
}

export class Plot {
  xs = [];
  ys = [];
  colours = []; // as 0xRRGGBB
  order = null; // the points to draw, from the bottom up; by default all
  decorate = () => {};
  #frame = 0;
  #stale = true;

  constructor(viewport, label) {
    this.viewport = viewport;
    viewport.plots.push(this);
    this.points = h("canvas");
    this.overlay = h("canvas");
    this.element = h(".plot", {role: "img", "aria-label": label}, this.points, this.overlay);
    this.element.plot = this; // for scripts that drive the page
    new ResizeObserver(() => this.redraw()).observe(this.element);
  }

  get scale() {
    const {width, height, zoom} = this.viewport;
    return zoom * Math.max(1e-9, Math.min((this.width - 2 * MARGIN) / width, (this.height - 2 * MARGIN) / height));
  }

  toScreen = ([x, y]) => [this.width / 2 + (x - this.viewport.x) * this.scale, this.height / 2 - (y - this.viewport.y) * this.scale];
  toMap = ([x, y]) => [this.viewport.x + (x - this.width / 2) / this.scale, this.viewport.y - (y - this.height / 2) / this.scale];

  pan(across, down) {
    this.viewport.x -= across / this.scale;
    this.viewport.y += down / this.scale;
    this.viewport.changed();
  }

  zoom(factor, around = [this.width / 2, this.height / 2]) {
    const fixed = this.toMap(around);
    this.viewport.zoom = Math.min(200, Math.max(0.5, this.viewport.zoom * factor));
    const [x, y] = this.toScreen(fixed);
    this.pan(around[0] - x, around[1] - y);
  }

  /** The point nearest to a place on the screen, or -1 if none is close. */
  nearest(place) {
    const [x, y] = this.toMap(place), {xs, ys} = this;
    let best = -1, least = (8 / this.scale) ** 2;
    for (let at = 0; at < xs.length; at++) {
      const distance = (xs[at] - x) ** 2 + (ys[at] - y) ** 2;
      if (distance < least) [best, least] = [at, distance];
    }
    return best;
  }

  redraw(points = true) {
    this.#stale ||= points;
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (!this.element.clientWidth || !this.element.clientHeight) return;
      if (this.#stale) this.#drawPoints();
      this.#stale = false;
      const context = this.overlay.getContext("2d");
      context.setTransform(this.ratio, 0, 0, this.ratio, 0, 0);
      context.clearRect(0, 0, this.width, this.height);
      this.decorate(context);
    });
  }

  // Writing the pixels ourselves is several times as fast as the canvas's own circles.
  #drawPoints() {
    Object.assign(this, {width: this.element.clientWidth, height: this.element.clientHeight, ratio: Math.min(2, devicePixelRatio)});
    const wide = Math.round(this.width * this.ratio), high = Math.round(this.height * this.ratio);
    if (this.image?.width !== wide || this.image?.height !== high) {
      for (const canvas of [this.points, this.overlay]) Object.assign(canvas, {width: wide, height: high});
      this.image = new ImageData(wide, high);
    }
    const {xs, ys, colours, order} = this, bytes = this.image.data;
    new Uint32Array(bytes.buffer).fill(0xffffffff);
    const radius = Math.min(5, Math.max(1.3, Math.min(3.6, (0.23 * Math.min(this.width, this.height)) / Math.sqrt(xs.length + 1))) * this.viewport.zoom ** 0.3);
    const {reach, pixels} = stamp(radius * this.ratio);
    const offsets = Int32Array.from(pixels, ([across, down]) => 4 * (down * wide + across)), covers = Int32Array.from(pixels, pixel => pixel[2]);
    const scale = this.scale * this.ratio, left = wide / 2 - this.viewport.x * scale, top = high / 2 + this.viewport.y * scale;
    for (let turn = 0; turn < (order ?? xs).length; turn++) {
      const at = order ? order[turn] : turn, x = Math.floor(left + xs[at] * scale), y = Math.floor(top - ys[at] * scale);
      if (!(x >= reach && y >= reach && x < wide - reach && y < high - reach)) continue;
      const centre = 4 * (y * wide + x), red = colours[at] >> 16, green = (colours[at] >> 8) & 255, blue = colours[at] & 255;
      for (let part = 0; part < offsets.length; part++) {
        const pixel = centre + offsets[part], cover = covers[part];
        bytes[pixel] += ((red - bytes[pixel]) * cover) >> 8;
        bytes[pixel + 1] += ((green - bytes[pixel + 1]) * cover) >> 8;
        bytes[pixel + 2] += ((blue - bytes[pixel + 2]) * cover) >> 8;
      }
    }
    this.points.getContext("2d", {alpha: false}).putImageData(this.image, 0, 0);
  }
}
