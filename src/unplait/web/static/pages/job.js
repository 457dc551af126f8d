// A job while it runs, and what became of it.
import {get, link, respond, send, url} from "../api.js";
import {fill, h} from "../dom.js";
import {formingMap} from "../map/forming.js";
import {attempt, card, command, heading, notice} from "../parts.js";
import {refresh} from "../site.js";
import {percent} from "../words.js";

const POLL_MS = 200;

export async function jobPage(key, {signal}) {
  let job = await get(["jobs", key]);
  const step = h("span.grow", {role: "status"}), clock = h("span.quiet.number"), bar = h("progress", {"aria-label": "Progress"}), log = h("pre.quiet");
  const forming = formingMap();
  const cancel = h("button", {onclick: attempt(() => send("POST", ["jobs", key, "cancel"]))}, "Cancel");
  const state = h("", h(".card.stack.tight", h(".row", h("span.spinner"), step, clock, cancel), bar, forming.element,
    h("p.quiet.small", "You can leave this page. The result will appear in the list.")));
  const dismiss = to => attempt(async () => {
    await send("DELETE", ["jobs", key]);
    location.hash = to;
  });

  async function end() {
    await refresh();
    if (signal.aborted) return;
    if (job.result) return location.replace(link(["results", job.result]));
    const again = job.request && h("button", {onclick: dismiss(link(["run", job.request.analysis], {answers: JSON.stringify(job.request.answers)}))}, "Change the settings");
    const [title, message] = {
      failed: ["This analysis could not be done", job.error],
      cancelled: ["Cancelled", "Nothing was written."],
      done: ["The result is gone", "It was moved or deleted after the job finished."],
    }[job.state];
    fill(state, notice(title, message, again, h("button", {onclick: dismiss("#/")}, "Dismiss")));
  }

  async function follow() {
    while (!signal.aborted) {
      log.textContent = job.log.join("\n") || "Nothing yet.";
      if (job.state !== "running") return end();
      step.textContent = job.progress ? `${job.progress.step}: ${percent(job.progress.share)}` : "Working…";
      clock.textContent = `${Math.floor(job.seconds / 60)}:${String(Math.floor(job.seconds % 60)).padStart(2, "0")}`;
      if (job.progress) bar.value = job.progress.share;
      else bar.removeAttribute("value");
      if (job.snapshot) forming.show(new Float32Array(await (await respond(url(["jobs", key, "snapshot"]))).arrayBuffer()));
      await new Promise(resolve => setTimeout(resolve, job.snapshot ? POLL_MS / 2 : POLL_MS));
      job = await get(["jobs", key]);
    }
  }

  follow().catch(error => fill(state, notice("Lost sight of this job", error.message)));
  return h(".stack.narrow", heading({eyebrow: "Job", title: job.name}), state, card("Messages", "", log), card("Command", "", command(job.command_line)));
}
