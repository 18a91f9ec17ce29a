// A listing of the server's: its rows near the screen, which of them are chosen, and the edits of those.

import { call, follow } from "../client.js";
import { count } from "../format.js";
import { edit, renamed } from "./edits.js";
import { between, has, indicesOf, sizeOf } from "./ranges.js";
import { state, update } from "./store.js";

const PAGE = 100; // Rows in a request, and in the answer that opens a listing.
const PAGES_KEPT = 12;

const era = (version = state.status.version) => `${version} ${state.outages}`;

export async function openListing(query, signal, show) {
  for (;;) {
    const answer = await call("POST", "listings", { query, signal });
    if (!answer.state) return new Listing(answer);
    await follow(answer, show, signal);
  }
}

export class Listing {
  chosen = [];
  how = "by hand"; // Or "for you", which a click replaces; or "all", which means all that still fit the view.
  cursor = 0;
  scroll = 0;
  isExpired = false;
  #pages = new Map();

  constructor({ id, total, first }) {
    Object.assign(this, { id, total });
    this.#pages.set(0, { ...first, asked: era(first.version) });
  }

  // Reads those of these rows that are missing or out of date, and forgets the ones that were needed longest ago.
  need(first, last) {
    for (let number = Math.floor(first / PAGE); number * PAGE <= Math.min(last, this.total - 1); number++) {
      const page = this.#pages.get(number) ?? {};
      this.#pages.delete(number);
      this.#pages.set(number, page);
      if (!page.isLoading && page.asked !== era() && page.failedAt !== state.status) this.#read(number, page);
    }
    for (const number of [...this.#pages.keys()].slice(0, -PAGES_KEPT)) this.#pages.delete(number);
  }

  async #read(number, page) {
    const asked = era();
    page.isLoading = true;
    try {
      Object.assign(page, await call("GET", `listings/${this.id}`, { query: { offset: number * PAGE, limit: PAGE } }), { asked });
    } catch (error) {
      this.isExpired = error.status === 404;
      page.failedAt = state.status; // The next poll tries again.
    }
    page.isLoading = false;
    update();
  }

  // A row as it will be when the waiting edits are saved, or nothing before it has been read.
  row(index) {
    const page = this.#pages.get(Math.floor(index / PAGE));
    let row = page?.rows?.[index % PAGE];
    for (const each of row ? state.edits : []) {
      const isAhead = !each.isSaved || page.version < each.version;
      if (each.listing === this && isAhead && row.image && has(each.ranges, index)) row = { ...each.change(row), isUnsaved: !each.isSaved };
    }
    return row;
  }

  choose(chosen, cursor = this.cursor, how = "by hand") {
    update(void Object.assign(this, { chosen, cursor, how }));
  }

  chooseAll() {
    this.choose(this.total ? [[0, this.total]] : [], this.cursor, "all");
  }

  // Options: with `advance` the next image is chosen afterwards, and with `only` that image is edited, whatever is chosen.
  label(given, options) {
    const label = renamed(given);
    const change = (row) => ({ image: { ...row.image, label }, hint: row.hint?.guess ? null : row.hint });
    this.#edit(label ? `labelled ${label}` : "cleared", "labels", { label }, change, { ...options, byIds: !this.confirms, mayFit: true });
  }

  accept(options) {
    const change = (row) => (row.hint?.guess && !row.hint.unknown ? { image: { ...row.image, label: row.hint.guess }, hint: null } : row);
    this.#edit("labelled as guessed", "accept", {}, change, { ...options, leftOut: "had no guess, or has been labelled meanwhile" });
  }

  remove() {
    this.#edit("removed from the collection. No file is deleted", "remove", {}, () => ({ image: null }), { byIds: true, mayFit: true });
  }

  dismiss(issue) {
    this.#edit(`no longer listed as ${issue}`, "dismiss", { issue }, (row) => row, {});
  }

  // The first image from `index` on that has not been removed.
  next(index) {
    while (index < this.total && this.row(index)?.image === null) index++;
    return index;
  }

  // A few images are named by their ids where the route allows it, so that the edit outlasts a restart of the server.
  #edit(done, route, fields, change, { advance, only, byIds, mayFit, leftOut }) {
    const [ranges, how] = only >= 0 ? [between(only, only), "for you"] : [this.chosen, this.how];
    const [size, fitting] = [sizeOf(ranges), mayFit && how === "all"];
    if (!size) return;
    const rows = byIds && !fitting && size <= PAGE ? indicesOf(ranges).map((index) => this.row(index)) : [];
    const ids = rows.length && rows.every((row) => row?.image) && rows.map((row) => row.image.id);
    const next = this.next(ranges.at(-1)[1]);
    const left = only >= 0 ? this.chosen : advance && next < this.total ? between(next, next) : [];
    if (!(only >= 0)) this.choose(left, how === "all" ? this.cursor : Math.min(next, this.total - 1), "for you");
    const giveBack = () => !(only >= 0) && (this.how === "for you" || !this.chosen.length) && this.choose(ranges, ranges[0][0], size > 1 ? how : "for you");
    const others = leftOut ?? (fitting && "no longer fits this view, or was so already");
    edit({
      what: `${count(size, "image")} ${done}`,
      listing: this,
      ranges,
      change,
      onFailure: () => this.chosen === left && giveBack(),
      onUndo: () => size === 1 && giveBack(),
      send: async (save) => {
        const json = { ...fields, ...(ids ? { ids } : { ranges, ...(fitting && { fitting }) }) };
        const { changed } = await save(ids ? route : `listings/${this.id}/${route}`, { json });
        return `${count(changed, "image")} ${done}.${others && changed < size ? ` Each other ${others}.` : ""}`;
      },
    });
  }
}
