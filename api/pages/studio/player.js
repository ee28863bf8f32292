// Plays a live session's segments as one video.

export const Source = window.ManagedMediaSource ?? window.MediaSource; // An iPhone has only the first.

const next = (target, name) => new Promise((resolve) => target.addEventListener(name, resolve, { once: true }));

/** Appends segments to one Media Source buffer, each at its place in the whole video. */
export class Player {
  #source = new Source();
  #queue = next(this.#source, "sourceopen");
  #buffer;
  #onfault;

  constructor(video, onfault) {
    this.#onfault = onfault;
    URL.revokeObjectURL(video.src);
    Object.assign(video, { disableRemotePlayback: true, src: URL.createObjectURL(this.#source) });
    video.play().catch(() => Object.assign(video, { muted: true }).play().catch(() => {}));
  }

  begin(mime, seconds) {
    this.#then(() => {
      this.#buffer ??= this.#source.addSourceBuffer(mime);
      this.#buffer.timestampOffset = seconds;
    });
  }

  append(bytes) {
    this.#then(() => {
      this.#buffer.appendBuffer(bytes);
      return next(this.#buffer, "updateend");
    });
  }

  end() {
    this.#then(() => this.#source.readyState === "open" && this.#source.endOfStream());
  }

  #then(step) {
    this.#queue = this.#queue.then(step).catch((error) => this.#onfault(`Playback failed: ${error.message}`));
  }
}
