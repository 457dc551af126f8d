// Adding a study, and seeing and correcting what was understood of it.
import {get, link, send, upload} from "../api.js";
import {fill, h, icon} from "../dom.js";
import {ask, attempt, card, empty, facts, field, heading, iconButton, loading, notes, notice, select, toast} from "../parts.js";
import {refresh, site} from "../site.js";
import {bytes, count, number} from "../words.js";
import {editSheet} from "./sheet.js";

const ROLES = [["expression", "Expression"], ["sheet", "Sample sheet"], ["gene_sets", "Gene sets or markers"], ["signature", "Cell signature"], ["id_map", "Probe or transcript ids"], ["unused", "Not used"]];
const SCALES = {counts: "Read counts", linear: "Linear, such as TPM", log: "Log values", z: "Z-scores", coverage: "Base coverage"};
const SPECIES = {human: "Human", mouse: "Mouse", other: "Other, or not genes"};
const SHEET = /samples|sheet|meta|pheno|design|clinic|coldata|targets|groups|\.cls$/i;

/** A first guess, which the user sees and can change. Beside a table of values, a sample sheet is tiny. */
function guessRoles(files, held) {
  const roles = files.map(({name}) => (/\.gm[tx](\.gz)?$/i.test(name) ? "gene_sets" : /\.(gtf|gff3?)(\.gz)?$|^GPL\d+/i.test(name) ? "id_map" : "expression"));
  const replaced = files.map(file => held.find(other => other.name === file.name)?.role);
  const tables = files.filter((_, at) => roles[at] === "expression" && !replaced[at]).sort((a, b) => a.size - b.size);
  const sizes = [...tables.slice(1).map(file => file.size), ...held.filter(file => file.role === "expression").map(file => file.bytes)];
  const isSheet = tables.length && sizes.length && tables[0].size * (SHEET.test(tables[0].name) ? 1.2 : 15) < Math.max(...sizes);
  return files.map((file, at) => replaced[at] ?? (isSheet && file === tables[0] ? "sheet" : roles[at]));
}

function dropZone(kind, content, label, studyFor, held, done) {
  const picker = h("input", {type: "file", multiple: true, hidden: true, onchange: () => take([...picker.files])});
  const choose = h(kind ? "button" : "button.primary", {onclick: () => picker.click()}, label);
  const zone = h(`.drop.${kind}`, content(choose), picker);
  const take = attempt(async files => {
    picker.value = "";
    if (!files.length) return;
    const large = files.find(file => file.size > site.upload_limit);
    if (large) throw new Error(`${large.name} is over the limit of ${bytes(site.upload_limit)} for an upload. Analyse it on the command line, and explore the result here.`);
    const roles = guessRoles(files, held), key = await studyFor(files[roles.indexOf("expression")] ?? files[0]);
    const bar = h("progress", {max: files.reduce((sum, file) => sum + file.size, 0), value: 0, "aria-label": "Upload"});
    fill(zone, h("p", `Adding ${count(files.length, "file")}…`), bar);
    try {
      for (const [at, file] of files.entries()) {
        const before = bar.value;
        await upload(["data", key, "files"], {name: file.name, role: roles[at]}, file, sent => (bar.value = before + sent));
      }
    } finally {
      done(key);
    }
  });
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = event => {
    zone.classList.remove("over");
    take([...event.dataTransfer.files]);
  };
  return zone;
}

export function newStudyDrop() {
  const content = choose => [
    h("span.badge", icon("upload")),
    h("h2", "Drop your expression table and sample sheet here"),
    h("p.quiet", `Excel, CSV, TSV, GEO, h5ad, RDS and more, up to ${bytes(site.upload_limit)} a file`),
    choose,
  ];
  const create = async file => (await send("POST", ["data"], {name: file.name.replace(/(\.\w+)?\.\w+$/, "")})).id;
  return dropZone("", content, "Choose files", create, [], key => (location.hash = link(["data", key])));
}

const grid = (titles, rows, kind = "") =>
  h(".scroll", h("table", h("thead", h("tr", titles.map((title, at) => h(at ? `th.${kind}` : "th", title)))), h("tbody", rows.map(row => h("tr", row.map((cell, at) => h(at ? `td.${kind}` : "td", cell)))))));

export function addDataPage() {
  return h(".stack.narrow",
    heading({title: "Add data", about: "Next you will see what was understood of the files, and can correct it."}),
    newStudyDrop(),
    h(".split",
      card("An expression table", "Counts, TPM or log values, with symbols, Ensembl, Entrez or probe ids. One file for each sample works too.",
        grid(["gene", "S1", "S2", "S3"], [["IFIT1", "12", "840", "1,015"], ["CD19", "233", "190", "171"], ["HBB", "9,402", "8,877", "9,130"]], "number")),
      card("A sample sheet", "One row for each sample. It can be another worksheet of the same workbook, or you can type it in later.",
        grid(["sample", "group", "age"], [["S1", "control", "34"], ["S2", "treated", "41"], ["S3", "treated", "29"]]))));
}

function groupsCard(study, correct, redraw) {
  const {columns = [], likely_group: likely, samples} = study.understood;
  const groupings = columns.filter(column => column.levels.length > 1);
  const group = groupings.find(column => column.name === study.group) ?? groupings.find(column => column.name === likely);
  const levels = group?.levels.map(([level]) => level) ?? [];
  const holds = column => [
    column.numeric && column.distinct > 6 ? `${number(column.range[0])} to ${number(column.range[1])}`
      : column.levels.length && column.distinct <= 8 ? h(".row", column.levels.map(([level, size]) => h("span.chip", level, h("span.quiet", ` (${number(size)})`))))
      : count(column.distinct, "value"),
    column.subject && h("span.quiet", " · sampled more than once"),
    column.missing > 0 && h("span.quiet", ` · ${number(column.missing)} blank`),
  ];
  const edit = attempt(async () => (await editSheet(study.id)) && redraw());
  return card("Groups", "",
    columns.length ? grid(["Column", "Holds"], columns.map(column => [column.name, holds(column)])) : empty("There is no sample sheet yet. Add one above, or type the groups in."),
    h(".row.ends",
      groupings.length > 0 && field("Main comparison", select([...(group ? [] : [["", "None"]]), ...groupings.map(column => column.name)], group?.name, value => correct({group: value}), {name: "group"})),
      group && field("Reference group", select(levels, levels.includes(study.control) ? study.control : levels[0], value => correct({group: group.name, control: value}), {name: "control"})),
      h(".grow"),
      samples <= study.most_edited && h("button", {onclick: edit}, columns.length ? "Edit the sheet" : "Type the groups in")));
}

function readingCard(study, correct) {
  const found = study.understood ?? {};
  const choice = (name, label, names) => {
    const automatic = !study[name] && found[name] ? `${names[found[name]]} (detected)` : "Detect it";
    return field(label, select([["", automatic], ...Object.entries(names)], study[name], value => correct({[name]: value || null}), {name}));
  };
  return card("What was understood", "",
    found.samples && facts([["Samples", number(found.samples)], [found.species === "other" ? "Features" : "Genes", number(found.genes)]]),
    h(".split", choice("species", "Species", SPECIES), choice("scale", "Values", SCALES)),
    found.corner && grid(["", ...found.corner.samples], found.corner.rows, "number"),
    h("details", {open: Boolean(study.genes_in || study.keep_ids)}, h("summary", "More corrections"), h(".stack.tight",
      choice("genes_in", "Genes are in", {rows: "Rows", columns: "Columns"}),
      h("label.check", h("input", {type: "checkbox", name: "keep_ids", checked: Boolean(study.keep_ids), onchange: event => correct({keep_ids: event.target.checked})}), "Keep ids exactly as written"))));
}

export function datasetPage(key) {
  const page = h(".stack", loading("Reading the files…"));
  const change = (method, parts, body, query) => attempt(async () => {
    page.inert = true;
    await send(method, ["data", key, ...parts], body, query).finally(redraw);
  })();
  const correct = corrections => change("PATCH", [], corrections);

  const rename = study => async () => {
    const box = h("input", {value: study.name, required: true});
    if (await ask("Rename the study", field("Name", box), "Rename")) correct({name: box.value});
  };
  const remove = study => attempt(async () => {
    if (!(await ask(`Delete ${study.name}?`, h("p", "The app's copies of its files are deleted. Results made from them stay."), "Delete"))) return;
    await send("DELETE", ["data", key]);
    toast(`Deleted ${study.name}.`);
    location.hash = "#/";
  });

  let focused;
  page.addEventListener("focusin", event => (focused = event.target.name));

  async function redraw() {
    let study;
    try {
      study = await get(["data", key]);
      await refresh();
    } catch (error) {
      return fill(page, notice("This study cannot be shown", error.message));
    } finally {
      page.inert = false;
    }
    const found = study.understood, ready = found && !found.problem, source = {source: `data:${key}`};
    const files = study.files.map(({name, role, bytes: size}) => [
      name,
      h("span.quiet", bytes(size)),
      select(ROLES, role, value => correct({roles: {[name]: value}}), {"aria-label": `What ${name} holds`, name: `role ${name}`}),
      iconButton("trash", `Remove ${name}`, () => change("DELETE", ["files"], undefined, {name})),
    ]);
    fill(page,
      heading({eyebrow: "Study", title: study.name, actions: [
        h("button.plain", {onclick: rename(study)}, "Rename"),
        h("button.plain", {onclick: remove(study)}, "Delete"),
        ready && [h("a.button", {href: link(["run"], source)}, "Other analyses"), h("a.button.primary", {href: link(["run", "analyse"], source)}, "Run a full analysis")],
      ]}),
      found?.problem && notice("These files cannot be read yet", found.problem),
      !found && notice("There is no expression table yet", "Add one below, or say which of the files holds it."),
      h(".split",
        h(".stack", found && readingCard(study, correct), found?.notes?.length > 0 && card("What was done to the input", "", notes(found.notes))),
        h(".stack",
          card("Files", "",
            files.length > 0 && h(".scroll.tall", grid(["Name", "Size", "Holds", ""], files)),
            dropZone("slim", choose => [h("span.quiet", "Drop more here, or"), choose], "Add files", () => key, study.files, redraw)),
          found?.samples && groupsCard(study, correct, redraw))));
    if (focused) page.querySelector(`[name="${CSS.escape(focused)}"]`)?.focus();
  }

  redraw();
  return page;
}
