// Figures, each of which saves as SVG and PNG. They are shown as images, in which nothing can act on the page.
import {respond, url} from "./api.js";
import {fill, h, icon} from "./dom.js";
import {attempt, notice, save} from "./parts.js";

const PNG_SCALE = 300 / 96;

/** One that the server draws. */
export function figure(address, caption, extra = null) {
  const saver = format => h("a.button.plain", {href: url(address, {format, download: true}), download: ""}, icon("download"), format.toUpperCase());
  const image = h("img", {src: address, alt: caption || "Figure"});
  const element = h("figure.fill", {"aria-busy": "true"}, image, h("figcaption", h("span.grow", caption), extra, saver("svg"), saver("png")));
  image.onload = () => (element.ariaBusy = false);
  image.onerror = async () => {
    const reason = await respond(address).then(() => "This figure could not be drawn.", error => error.message);
    fill(element, notice("", reason)).ariaBusy = false;
  };
  return element;
}

/** One that a report holds as a data: address. */
export function embeddedFigure(source, caption, name) {
  const image = h("img", {src: source, alt: caption || "Figure", loading: "lazy"});
  const [, type, encoded] = source.match(/^data:image\/([a-z]+)[^,]*,(.*)/s);
  const saver = (format, make) => h("button.plain", {onclick: attempt(async () => save(await make(), `${name}.${format}`))}, icon("download"), format.toUpperCase());
  const asItIs = () => new Blob([Uint8Array.from(atob(encoded), letter => letter.charCodeAt(0))]);
  async function asPng() {
    await image.decode();
    const canvas = h("canvas", {width: image.naturalWidth * PNG_SCALE, height: image.naturalHeight * PNG_SCALE});
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    return new Promise(resolve => canvas.toBlob(resolve));
  }
  return h("figure", image, h("figcaption", h("span.grow", caption), saver(type, asItIs), type === "svg" && saver("png", asPng)));
}
