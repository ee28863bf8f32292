// A list of videos that is read a page at a time, with the takes of a request as one entry.

import { redraw } from "./page.js";
import { get } from "./server.js";
import { isGone, remember } from "./videos.js";

const PAGE = 60;

/** Takes are neighbours in a list. */
function addTo(entries, videos) {
  for (const video of videos) {
    remember(video);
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
      addTo(this.all, page.data);
      Object.assign(this, { after: page.last_id, more: page.has_more });
    } catch (error) {
      this.fault = error.message;
    }
    this.reading = false;
    redraw();
  }

  /** Puts what has been made since in front. After more than a page of that, the list begins anew. */
  async readNewer() {
    if (this.start || this.reading) return;
    this.reading = true;
    const page = await this.#page().catch(() => null);
    this.reading = false;
    if (!page) return;
    const newest = this.all[0]?.ids.at(-1) ?? "";
    const newer = page.data.filter(({ id }) => id > newest);
    if (!page.has_more || (newer.length === page.data.length && page.last_id > newest && newer.length)) {
      Object.assign(this, { all: addTo([], page.data), after: page.last_id, more: page.has_more });
    } else {
      this.all.unshift(...addTo([], newer.filter((video) => video.takes[0] !== this.all[0]?.key)));
    }
    redraw();
  }

  close() {
    this.stopping.abort();
  }
}
