// What is drawn over the points: outlines, names, handles, and the genes being pointed at.
import {midpoints} from "./geometry.js";

const INK = "#1d2935";
const FONT = `600 12px ${getComputedStyle(document.documentElement).fontFamily}`;

export function outline(context, corners, colour, {chosen = false, dashed = false} = {}) {
  context.beginPath();
  for (const [x, y] of corners) context.lineTo(x, y);
  context.closePath();
  context.setLineDash(dashed ? [5, 4] : []);
  Object.assign(context, {strokeStyle: colour, fillStyle: `${colour}14`, lineWidth: chosen ? 2 : 1.3, lineJoin: "round"});
  if (chosen) context.fill();
  context.stroke();
  context.setLineDash([]);
}

function circles(context, places, radius, stroke, fill) {
  Object.assign(context, {strokeStyle: stroke, fillStyle: fill, lineWidth: 1.5});
  context.beginPath();
  for (const [x, y] of places) {
    context.moveTo(x + radius, y);
    context.arc(x, y, radius, 0, 2 * Math.PI);
  }
  if (fill) context.fill();
  context.stroke();
}

export function handles(context, corners, colour, withMidpoints) {
  if (withMidpoints) circles(context, midpoints(corners), 1.5, colour, colour);
  circles(context, corners, 4, colour, "#fff");
}

export const rings = (context, places) => circles(context, places, 6, INK, null);

export function cross(context, [x, y]) {
  Object.assign(context, {strokeStyle: INK, lineWidth: 1});
  context.stroke(new Path2D(`M${x - 8} ${y}h16M${x} ${y - 8}v16`));
}

/** Each is [text, [x, y]]. One that would cover an earlier one is left out. */
export function names(context, labels) {
  Object.assign(context, {font: FONT, textAlign: "center", textBaseline: "middle", lineWidth: 3.5, lineJoin: "round", strokeStyle: "#fffffff0", fillStyle: INK});
  const placed = [];
  for (const [whole, [x, y]] of labels) {
    const text = whole.length > 28 ? `${whole.slice(0, 27)}…` : whole, half = context.measureText(text).width / 2;
    if (placed.some(other => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < 14)) continue;
    placed.push({x, y, half});
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  }
}
