// The small pieces that every page is built from.
import {fill, h, icon} from "./dom.js";
import {sentence} from "./words.js";

let fields = 0;

export const loading = (text = "Loading…") => h(".loading", {role: "status"}, h("span.spinner"), text);
export const empty = text => h("p.empty", text);

export const notice = (title, message, ...actions) =>
  h(".notice", {role: "alert"}, icon("alert"), h(".stack.tight.grow", title && h("h2", title), h("p", sentence(message)), actions.some(Boolean) && h(".row", actions)));

export function heading({eyebrow, title, kind, about, actions}) {
  document.title = `${title} · unplait`;
  return h("header.heading", h(".grow", eyebrow && h(".eyebrow", eyebrow), h(".row", h("h1", title), kind && h("span.chip", kind)), about && h("p", about)), actions && h(".row", actions));
}

export const card = (title, about, ...content) =>
  h("section.card.stack.tight", {"aria-label": title}, h("", h("h2", title), about && h("p.quiet.small", about)), content);

export const tile = (href, picture, title, about, kind = "") =>
  h(`a.card.${kind}`, {href}, h("span.badge", icon(picture)), h(".grow", h("h3", title), [about].flat().filter(Boolean).map(line => h("p", line))));

export const facts = (pairs, kind = "") =>
  h(`dl.facts.${kind}`, pairs.filter(([, value]) => value || value === 0).map(([name, value]) => h("", h("dt", name), h("dd", value))));

export const notes = lines => h("ul.notes", lines.map(line => h("li", line)));

export function field(label, control, help) {
  const input = control.matches("input, select") ? control : control.querySelector("input, select");
  input.id = `field-${++fields}`;
  if (help) input.setAttribute("aria-describedby", `${input.id}-help`);
  return h(".field", h("label", {htmlFor: input.id}, label), control, help && h("span.quiet.small", {id: `${input.id}-help`}, help));
}

/** Choices are values, or pairs of a value and its label. */
export function select(choices, value, onChange, properties = {}) {
  const options = choices.map(choice => [choice].flat()).map(([key, label = key]) => h("option", {value: key}, label));
  return h("select", {value: value ?? "", onchange: event => onChange(event.target.value), ...properties}, options);
}

export const iconButton = (picture, label, onclick, kind = "plain") =>
  h(`button.${kind}`, {type: "button", title: label, "aria-label": label, onclick}, icon(picture));

export function menu(label, items, kind = "") {
  const details = h("details.menu", h(`summary.button.${kind}`, label, icon("down")), h("", {onclick: () => (details.open = false)}, items));
  details.addEventListener("keydown", event => event.key === "Escape" && (details.open = false));
  details.addEventListener("focusout", event => event.relatedTarget && !details.contains(event.relatedTarget) && (details.open = false));
  return details;
}
addEventListener("pointerdown", event => {
  for (const open of document.querySelectorAll(".menu[open]")) open.open = open.contains(event.target);
});

export function command(text) {
  const copy = attempt(async () => {
    await navigator.clipboard.writeText(text);
    toast("Copied the command.");
  });
  return h(".command", h("pre", text), iconButton("copy", "Copy the command", copy));
}

export function toast(...content) {
  const note = document.getElementById("toasts").appendChild(h(".toast", content));
  setTimeout(() => note.remove(), 3500 + 40 * note.textContent.length);
}

/** An event handler whose failure is shown. */
export const attempt = work => async (...given) => {
  try {
    return await work(...given);
  } catch (error) {
    toast(sentence(error.message));
  }
};

/** Resolves to whether the user went ahead. */
export function ask(title, content, action) {
  const cancel = h("button", {type: "button", onclick: () => dialog.close()}, "Cancel");
  const buttons = h(".row", h(".grow"), cancel, h("button.primary", {value: "yes"}, action));
  const dialog = h("dialog", {"aria-label": title}, h("form.stack", {method: "dialog"}, h("h2", title), content, buttons));
  document.body.appendChild(dialog).showModal();
  return new Promise(resolve => (dialog.onclose = () => {
    dialog.remove();
    resolve(dialog.returnValue === "yes");
  }));
}

/** A place that shows a spinner until its content is ready. */
export function later(promise, text) {
  const place = h(".stack", loading(text));
  promise.then(content => fill(place, content), error => fill(place, notice("", error.message)));
  return place;
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", {href, download: name}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
