// A map's gates: saved at each change, with undo. A save names the revision that it builds on, so that the server can
// refuse it if another tab got there first.
import {get, send} from "../api.js";

const MOST_UNDONE = 100;

export class Gates extends EventTarget {
  status = "saved"; // or saving, conflict, failed
  past = [];
  future = [];
  #queue = Promise.resolve();

  constructor(address, saved) {
    super();
    this.address = address;
    Object.assign(this, saved); // revision, list, and each point's gate in labels
  }

  find = number => this.list.find(gate => gate.number === number);

  #tell(status, changed = false) {
    this.status = status;
    this.dispatchEvent(new Event("status"));
    if (changed) this.dispatchEvent(new Event("change"));
  }

  /** Saves run one after another. Resolves to whether this one was kept. */
  #save(edit, record) {
    return (this.#queue = this.#queue.then(async () => {
      const before = this.list, gates = edit(before);
      if (!gates) return false;
      this.#tell("saving");
      try {
        Object.assign(this, await send("PUT", this.address, {revision: this.revision, gates}));
        record(before);
        this.#tell("saved", true);
        return true;
      } catch (error) {
        this.problem = {message: error.message, retry: error.status !== 400 && (() => this.change(edit))};
        if (error.status === 409) await this.#catchUp().catch(() => {});
        this.#tell(error.status === 409 ? "conflict" : "failed", true);
        return false;
      }
    }));
  }

  /** `edit` gives the new list from the old. A gate with a polygon and no genes gets those inside it. */
  change(edit) {
    return this.#save(edit, before => {
      this.past = [...this.past.slice(1 - MOST_UNDONE), before];
      this.future = [];
    });
  }

  update = (number, changes) => this.change(list => list.map(gate => (gate.number === number ? {...gate, ...changes} : gate)));
  reshape = (number, polygon, more) => this.update(number, {polygon, genes: undefined, ...more});
  remove = number => this.change(list => list.filter(gate => gate.number !== number));
  undo = () => this.#save(() => this.past.at(-1), before => this.past.pop() && this.future.push(before));
  redo = () => this.#save(() => this.future.at(-1), before => this.future.pop() && this.past.push(before));

  async #catchUp() {
    const saved = await get(this.address);
    if (saved.revision === this.revision) return false;
    Object.assign(this, saved, {past: [], future: []}); // an undo would take the other tab's work back too
    return true;
  }

  /** Take in what another tab has saved. */
  refresh() {
    this.#queue = this.#queue.then(async () => (await this.#catchUp().catch(() => false)) && this.#tell("saved", true));
  }
}
