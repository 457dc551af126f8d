// The embedding of a running job, as it forms.
import {Plot, Viewport} from "./plot.js";

export function formingMap() {
  const plot = new Plot(new Viewport(), "The map as it forms");
  plot.element.classList.add("forming");
  plot.element.hidden = true;
  plot.viewport.fit([0], [0]);
  return {
    element: plot.element,
    /** `pairs` holds each point's x and then its y. */
    show(pairs) {
      plot.xs = pairs.filter((_, at) => at % 2 === 0);
      plot.ys = pairs.filter((_, at) => at % 2 === 1);
      plot.colours = new Uint32Array(plot.xs.length).fill(0x0072b2);
      plot.element.hidden = false;
      plot.viewport.fit(plot.xs, plot.ys);
    },
  };
}
