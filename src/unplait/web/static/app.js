// The router: each address draws one page.
import {currentQuery, link} from "./api.js";
import {fill, h} from "./dom.js";
import {analysesPage, formPage} from "./pages/analysis.js";
import {addDataPage, datasetPage} from "./pages/data.js";
import {homePage} from "./pages/home.js";
import {jobPage} from "./pages/job.js";
import {resultPage} from "./pages/result.js";
import {loading, notice} from "./parts.js";
import {drawSidebar, refresh, site} from "./site.js";

const main = document.getElementById("page");
let leaving = new AbortController();

/** A page gets its address's settings, and a signal that fires when the user leaves it. */
function pageFor([section, key, ...rest], view) {
  if (!section) return homePage();
  if (section === "results" && key) return resultPage(key, rest, view);
  if (!site.published) {
    if (section === "data") return key ? datasetPage(key) : addDataPage();
    if (section === "run") return key ? formPage(key, view) : analysesPage(view);
    if (section === "jobs" && key) return jobPage(key, view);
  }
  throw new Error("There is no page at this address.");
}

async function route(event) {
  leaving.abort();
  const {signal} = (leaving = new AbortController());
  fill(main, loading());
  let page;
  try {
    await refresh();
    if (!location.hash && site.opening) history.replaceState(null, "", link(["results", site.opening]));
    drawSidebar();
    const parts = location.hash.split("?")[0].split("/").slice(1).map(decodeURIComponent);
    page = await pageFor(parts, {query: currentQuery(), signal});
  } catch (error) {
    page = h(".narrow", notice("This page cannot be shown", error.message, h("button", {onclick: route}, "Try again"), h("a.button", {href: "#/"}, "Home")));
  }
  if (signal.aborted) return;
  fill(main, page);
  scrollTo(0, 0);
  if (event) main.focus({preventScroll: true});
}

// The token is in a cookie by now, and should not be copied along with an address.
history.replaceState(null, "", location.pathname + location.hash);
document.getElementById("skip").onclick = () => main.focus();
addEventListener("hashchange", route);
// A file dropped beside its target would replace the app.
for (const name of ["dragover", "drop"]) addEventListener(name, event => event.preventDefault());
route();
