// A list of videos that is read a page at a time, with the takes of a request as one entry.

import { redraw } from "./page.js";
import { get } from "./server.js";
import { isGone, peek, remember } from "./videos.js";

const PAGE = 60;

/** Takes are neighbours in a list. */
function addTo(entries, videos) {
  for (const video of videos) {
    const last = entries.at(-1);
    if (last?.key === video.takes[0]) last.ids.unshift(video.id);
    else entries.push({ key: video.takes[0], ids: [video.id] });
  }
  return entries;
}

export class Shelf {
  /** It begins after the video `start`, or else with the newest. */
  constructor(filters, start) {
    Object.assign(this, { filters, start, after: start, all: [], more: true, fault: null, reading: false });
    this.stopping = new AbortController();
  }

  get entries() {
    return this.all.filter(({ ids }) => !ids.every(isGone));
  }

  /** With `partial`, a search for something rare answers at once with what it has found so far. */
  #page(after) {
    return get("videos", { ...this.filters, limit: PAGE, partial: true, ...(after && { after }) }, this.stopping.signal);
  }

  async readMore() {
    if (this.reading || !this.more || this.fault) return;
    this.reading = true;
    try {
      const page = await this.#page(this.after);
      addTo(this.all, page.data.map(remember));
      Object.assign(this, { after: page.last_id, more: page.has_more });
    } catch (error) {
      this.fault = error.message;
    }
    this.reading = false;
    redraw();
  }

  /** Reads the first page again. If more than a page is new, the list begins anew. */
  async readNewer() {
    if (this.start || this.reading) return;
    this.reading = true;
    const page = await this.#page().catch(() => null);
    this.reading = false;
    if (!page) return;
    const ids = this.all.flatMap((entry) => entry.ids.toReversed());
    const older = ids.filter((id) => id < page.last_id);
    const joins = page.has_more && older.length < ids.length;
    if (!joins && page.has_more && page.data.length < PAGE) return; // A slow search has not come as far as what is shown.
    this.all = addTo([], [...page.data.map(remember), ...(joins ? older.map(peek).filter(Boolean) : [])]);
    if (!joins || page.last_id < this.after) Object.assign(this, { after: page.last_id, more: page.has_more });
    redraw();
  }

  close() {
    this.stopping.abort();
  }
}
