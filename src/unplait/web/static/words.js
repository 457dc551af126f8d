// How numbers, columns and kinds of result are written.

export function number(value) {
  if (typeof value !== "number") return value ?? "";
  const size = Math.abs(value);
  if (size >= 1000 || Number.isInteger(value)) return Math.round(value).toLocaleString("en");
  return size < 0.001 ? value.toExponential(1) : value.toPrecision(3);
}

export const count = (many, noun, plural = `${noun}s`) => `${number(many)} ${many === 1 ? noun : plural}`;
export const percent = share => (share === null ? "" : `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`);
export const spaced = name => (name ?? "").replaceAll("_", " ");
/** A gene set's name where room is short: without its collection, and not in capitals throughout. */
export function briefly(name) {
  const text = spaced(name).replace(/^(HALLMARK|REACTOME|WP|BTM) /, "");
  return text === text.toUpperCase() ? text.toLowerCase() : text;
}
export const date = time => new Date(time).toLocaleString(undefined, {dateStyle: "medium", timeStyle: "short"});

// A message may start with a file's name, which must keep its case.
export const sentence = text => text.replace(/^[a-z]+(?= )/, word => (word === "unplait" ? word : word[0].toUpperCase() + word.slice(1)));

export function bytes(size) {
  const unit = Math.min(3, Math.floor(Math.log2(size || 1) / 10));
  return `${Number((size / 1024 ** unit).toPrecision(3))} ${["bytes", "KB", "MB", "GB"][unit]}`;
}

const TITLES = new Map(Object.entries({
  lv: "LV", auc: "AUC", fdr: "FDR", p: "p", t: "t", sd: "SD", se: "SE", annotation_r2: "R²", ci_low: "CI low", ci_high: "CI high",
}));
export const columnTitle = name => TITLES.get(name) ?? (/^[a-z][a-z_ ]+$/.test(name) ? name[0].toUpperCase() + spaced(name.slice(1)) : name);

const KINDS = new Map(Object.entries({
  demo: ["Full analysis", "report"], analyse: ["Full analysis", "report"],
  fit: ["Latent variables", "model"], import: ["Imported model", "model"], project: ["Activities", "model"],
  compare: ["Comparison", "compare"], meta: ["Meta-analysis", "compare"], deconvolve: ["Cell composition", "cells"],
  map: ["Gene map", "map"], gate: ["Gene map", "map"], remap: ["Gene map", "map"], zoom: ["Gene map", "map"], classify: ["Classification", "classify"],
  survival: ["Survival", "survival"], enrich: ["Enrichment", "list"], score: ["Gene-set scores", "list"],
  prepare: ["Prepared expression", "table"], pseudobulk: ["Pseudobulk", "table"], rank: ["Ranked studies", "list"],
}));

export function kindOf(command) {
  const [label, picture] = KINDS.get(command.split(/[ -]/)[0]) ?? [columnTitle(command), "report"];
  return {label, picture};
}
