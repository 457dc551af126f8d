// Choosing an analysis, and filling in its form. The server decides the questions, and makes the command.
import {get, latest, link, remember, send} from "../api.js";
import {fill, h, icon} from "../dom.js";
import {command, field, heading, notice, select, tile} from "../parts.js";
import {kindOf} from "../words.js";

export const analysisTile = ({key, title, about}, query, kind) => tile(link(["run", key], query), kindOf(key).picture, title, about, kind);

export async function analysesPage({query}) {
  const analyses = (await get(["analyses"])).filter(analysis => analysis.listed);
  return h(".stack",
    heading({title: "Run an analysis", about: "Each has defaults that suit most studies, and each result can feed the next."}),
    h(".tiles", analyses.map((analysis, at) => analysisTile(analysis, query, at ? "" : "first"))));
}

function numberControl({name, label, value, blank, whole, slider}, answer) {
  const typed = () => (box.value === "" ? null : Number(box.value));
  const box = h("input", {type: "number", name, value: value ?? "", placeholder: blank, step: whole ? 1 : "any", oninput: () => answer(typed())});
  if (!slider) return box;
  const [min, max, rest] = slider, step = whole ? 1 : 10 ** Math.floor(Math.log10((max - min || 1) / 50));
  const oninput = event => {
    box.value = event.target.value;
    answer(typed());
  };
  const range = h("input.grow", {type: "range", name: `${name} slider`, min: Math.floor(min / step) * step, max, step, "aria-label": `${label}, as a slider`, oninput});
  range.value = value ?? rest;
  return h(".row", box, range);
}

function question(asked, answer) {
  const {kind, name, label, help, value, choices} = asked;
  if (kind === "choice") return field(label, select(choices, value, answer, {name}), help);
  if (kind === "number") return field(label, numberControl(asked, answer), help);
  const check = (text, properties) => h("label.check", h("input", {type: "checkbox", ...properties}), text);
  if (kind === "flag") return h(".field", check(label, {name, checked: value, onchange: event => answer(event.target.checked)}), help && h("span.quiet.small", help));
  const group = h("fieldset", {onchange: () => answer([...group.querySelectorAll(":checked")].map(box => box.value))},
    h("legend", label),
    choices.map(([key, text]) => check(text, {name: `${name} ${key}`, value: key, checked: value.includes(key)})),
    help && h("span.quiet.small", help));
  return group;
}

export async function formPage(analysis, {query}) {
  const {answers: saved, ...given} = query;
  const answers = {...given, ...JSON.parse(saved ?? "{}")};
  const nameBox = h("input", {oninput: () => update()});
  const main = h(".stack"), advanced = h(".stack"), hint = h(""), problem = h(""), preview = h("");
  const more = h("details", h("summary", "More settings"), h(".stack", advanced, field("Name of the result", nameBox), preview));
  const run = h("button.primary", icon("play"), "Run");
  const describe = () => send("POST", ["form"], {analysis, answers, name: nameBox.value});
  const load = latest(describe), drawn = new Map();

  /** A question that is being answered, or is unchanged, keeps its element: a slider must outlive its own drag. */
  function element(asked) {
    const old = drawn.get(asked.name), shape = JSON.stringify(asked);
    const inUse = old?.element.contains(document.activeElement) && JSON.stringify(old.choices) === JSON.stringify(asked.choices);
    if (old?.shape !== shape && !inUse) {
      const answer = value => {
        answers[asked.name] = value;
        remember({answers: JSON.stringify(answers)});
        update();
      };
      drawn.set(asked.name, {shape, choices: asked.choices, element: question(asked, answer)});
    }
    return drawn.get(asked.name).element;
  }

  function place(parent, elements) {
    for (const child of [...parent.children]) if (!elements.includes(child)) child.remove();
    elements.forEach((child, at) => parent.children[at] === child || parent.insertBefore(child, parent.children[at] ?? null));
  }

  function draw(form) {
    place(main, form.fields.filter(asked => !asked.advanced).map(element));
    main.hidden = !main.children.length;
    place(advanced, form.fields.filter(asked => asked.advanced).map(element));
    fill(hint, form.hint && h("p.hint", {role: "status"}, form.hint)).hidden = !form.hint;
    fill(problem, form.problem && notice("", form.problem, form.needs_data && h("a.button", {href: link(["data"])}, "Add data"))).hidden = !form.problem;
    fill(preview, form.command_line && h(".field", h("label", "The command that this runs"), command(form.command_line)));
    nameBox.placeholder = form.name ?? "";
    run.disabled = more.hidden = Boolean(form.problem);
  }

  const fail = error => (fill(problem, notice("", error.message)).hidden = false);
  const update = () => load().then(draw, fail);

  async function onsubmit(event) {
    event.preventDefault();
    run.disabled = true;
    try {
      const settled = Object.fromEntries((await describe()).fields.map(asked => [asked.name, asked.value]));
      location.hash = link(["jobs", (await send("POST", ["jobs"], {analysis, answers: settled, name: nameBox.value})).id]);
    } catch (error) {
      fail(error);
      run.disabled = false;
    }
  }

  const first = await describe();
  draw(first);
  return h(".stack.narrow",
    heading({eyebrow: h("a", {href: link(["run"])}, "Run an analysis"), title: first.title, about: first.about}),
    h("form.card.stack.questions", {onsubmit}, main, problem, more, h(".row.nowrap.go", run, hint)));
}
