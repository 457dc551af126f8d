// What the server holds, kept fresh, and the sidebar that lists it.
import {get, link} from "./api.js";
import {fill, h, icon} from "./dom.js";
import {toast} from "./parts.js";
import {kindOf} from "./words.js";

export const site = {published: true, results: [], datasets: [], jobs: []};
let timer, drawn;

export async function refresh() {
  const running = site.jobs.filter(job => job.state === "running");
  Object.assign(site, await get(["site"]));
  drawSidebar();
  clearTimeout(timer);
  if (site.jobs.some(job => job.state === "running")) timer = setTimeout(() => refresh().catch(() => {}), 1000);
  for (const {id, name} of running) {
    const state = site.jobs.find(job => job.id === id)?.state ?? "done", href = link(["jobs", id]);
    if (["done", "failed"].includes(state) && location.hash !== href) toast(`${name} ${state === "done" ? "is ready" : "failed"}.`, h("a", {href}, "Open"));
  }
}

/** The newest first, each followed by the results inside it. */
export function resultsInOrder(parent = null) {
  const own = site.results.filter(result => result.parent === parent);
  return (parent ? own : own.sort((a, b) => b.written - a.written)).flatMap(result => [result, ...resultsInOrder(result.id)]);
}

export function drawSidebar() {
  const here = location.hash.split("?")[0] || "#/";
  const state = JSON.stringify([here, site.results, site.datasets, site.jobs.map(job => [job.id, job.state])]);
  if (state === drawn) return; // drawing again would take the keyboard's place away
  drawn = state;
  const item = (parts, picture, label, kind = "", title = label) => {
    const href = link(parts), current = here === href || (parts.length > 1 && here.startsWith(`${href}/`)) || (parts[0] === "run" && here.startsWith(href));
    return h(`a.nav.${kind}`, {href, title, "aria-current": current ? "page" : null}, picture === "spinner" ? h("span.spinner") : icon(picture), h("span", label));
  };
  const section = (title, items) => items.length > 0 && [h("h2", title), items];
  fill(
    document.getElementById("sidebar"),
    h("a.brand", {href: "#/"}, h("img", {src: "static/icon.svg", alt: "", width: 26, height: 26}), "unplait"),
    item([], "home", "Home"),
    !site.published && [item(["data"], "upload", "Add data"), item(["run"], "play", "Run an analysis")],
    section("Jobs", site.jobs.map(job => item(["jobs", job.id], job.state === "running" ? "spinner" : "alert", job.name, "", `${job.name}: ${job.state}`))),
    section("Studies", site.datasets.map(dataset => item(["data", dataset.id], dataset.problem ? "alert" : "table", dataset.name))),
    section("Results", resultsInOrder().map(({id, name, parent, command}) =>
      item(["results", id], kindOf(command).picture, parent ? name.split("/").at(-1) : name, parent ? "child" : "", `${name}: ${kindOf(command).label}`))),
  );
}
