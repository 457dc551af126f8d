// Polygons, as lists of [x, y]. The server decides which genes are in a gate; this only guides the hand.

export function contains(polygon, x, y) {
  let inside = false;
  for (let at = 0, before = polygon.length - 1; at < polygon.length; before = at++) {
    const a = polygon[at], b = polygon[before];
    if (a[1] > y !== b[1] > y && x < ((b[0] - a[0]) * (y - a[1])) / (b[1] - a[1]) + a[0]) inside = !inside;
  }
  return inside;
}

export function bounds(xs, ys) {
  const box = {left: Infinity, right: -Infinity, bottom: Infinity, top: -Infinity};
  for (let at = 0; at < xs.length; at++) {
    if (xs[at] < box.left) box.left = xs[at];
    if (xs[at] > box.right) box.right = xs[at];
    if (ys[at] < box.bottom) box.bottom = ys[at];
    if (ys[at] > box.top) box.top = ys[at];
  }
  return box;
}

/** The positions of the points inside. */
export function within(polygon, xs, ys) {
  const {left, right, bottom, top} = bounds(polygon.map(([x]) => x), polygon.map(([, y]) => y)), found = [];
  for (let at = 0; at < xs.length; at++) {
    const x = xs[at], y = ys[at];
    if (x >= left && x <= right && y >= bottom && y <= top && contains(polygon, x, y)) found.push(at);
  }
  return found;
}

export const midpoints = polygon => polygon.map(([x, y], at) => {
  const [nextX, nextY] = polygon[(at + 1) % polygon.length];
  return [(x + nextX) / 2, (y + nextY) / 2];
});

/** Douglas and Peucker's: a hand-drawn line with few enough corners to reshape. */
export function simplified(line, tolerance) {
  if (line.length < 3) return line;
  const [ax, ay] = line[0], [bx, by] = line.at(-1), length = Math.hypot(bx - ax, by - ay);
  const away = line.map(([x, y]) => (length > tolerance ? Math.abs((bx - ax) * (ay - y) - (ax - x) * (by - ay)) / length : Math.hypot(x - ax, y - ay)));
  const farthest = away.indexOf(Math.max(...away));
  if (away[farthest] <= tolerance) return [line[0], line.at(-1)];
  return [...simplified(line.slice(0, farthest + 1), tolerance).slice(0, -1), ...simplified(line.slice(farthest), tolerance)];
}
