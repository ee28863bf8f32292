// The client's side of /ws: one video, from its first prompt until it is stored.

import { parseReply } from "./formats.js";
import { redraw } from "./page.js";
import { Player } from "./player.js";
import { link } from "./server.js";

export class Session {
  shots = []; // Each has its prompt, its start, and until it is whole its job's status.
  state = "Connecting";
  notice = "";
  open = true;
  finishing = false;
  playing = false;
  ticket;
  stored;

  #video;
  #player;
  #socket;
  #asking;
  #received = { segments: 0, chunks: 0 };
  #giveUpAt;
  #endsAt;
  #paused = false;
  #over = false;

  constructor(video, init) {
    this.#video = video;
    this.#player = new Player(video, (text) => { this.notice = text; });
    this.#connect({ type: "session_init_v2", ...init });
    this.#asking = setInterval(() => this.shots.at(-1)?.job && !this.#giveUpAt && this.send({ type: "segment_status" }), 700);
  }

  get secondsLeft() {
    return Math.max(0, Math.ceil((this.#endsAt - Date.now()) / 1000));
  }

  send(message) {
    const open = this.#socket.readyState === WebSocket.OPEN;
    if (open) this.#socket.send(JSON.stringify(message));
    return open;
  }

  finish() {
    this.state = "Finishing this shot";
    this.finishing = !this.ticket || this.send({ type: "end_project_keep_session" });
    if (!this.ticket) this.#leave();
  }

  /** The index of the shot on the screen. */
  get current() {
    return this.shots.findLastIndex((shot) => shot.start <= this.#video.currentTime);
  }

  /** How much of that has been played, from 0 to 1. */
  get played() {
    const { start } = this.shots[this.current];
    const end = Math.min(this.shots[this.current + 1]?.start ?? Infinity, this.#video.duration);
    return Math.min(1, (this.#video.currentTime - start) / (end < Infinity ? end - start : 5));
  }

  /** Renders no more than one shot ahead, so that steering shows soon. */
  pace() {
    const paused = this.shots.length - Math.max(this.current, 0) > 1;
    if (paused !== this.#paused && this.send({ type: "set_generation_paused", paused })) this.#paused = paused;
    redraw();
  }

  #leave() {
    this.#over = true;
    this.#socket.close(1000);
  }

  #connect(first) {
    const url = new URL("/ws", location.origin.replace(/^http/, "ws"));
    if (link.key) url.searchParams.set("api_key", link.key);
    this.#socket = Object.assign(new WebSocket(url), {
      binaryType: "arraybuffer",
      onopen: () => this.send(first),
      onmessage: ({ data }) => {
        if (typeof data === "string") return this.#hear(parseReply(data));
        this.#received.chunks++;
        this.#player.append(data);
      },
      onclose: ({ code }) => this.#closed(code),
    });
  }

  #closed(code) {
    redraw();
    const cutOff = !this.#over && this.ticket && [1001, 1006, 1012, 1013].includes(code);
    if (cutOff) this.#giveUpAt ??= Date.now() + 1000 * this.ticket.reconnect_seconds;
    if (cutOff && Date.now() < this.#giveUpAt) {
      this.state = "Reconnecting";
      const { session_id, resume_token } = this.ticket;
      setTimeout(() => this.#connect({ type: "session_resume", session_id, resume_token, ...this.#received }), 500);
      return;
    }
    if (!this.#over) this.notice ||= this.ticket ? "The connection was lost." : "The server cannot be reached, or it refused this key.";
    clearInterval(this.#asking);
    this.shots.length = Math.min(this.shots.length, this.#received.segments);
    this.#player.end();
    this.open = false;
    this.state = this.stored ? "Saved to the library" : "Stopped";
  }

  #hear(message) {
    redraw();
    const index = message.segment_idx - 1;
    switch (message.type) {
      case "queue_status":
        this.state = message.total_gpus ? `Number ${message.position} in line` : "Waiting for a worker";
        break;
      case "gpu_assigned":
        this.#endsAt = Date.now() + 1000 * message.session_timeout;
        this.ticket = message;
        break;
      case "session_resumed":
        this.#paused = message.paused;
        if (message.segments !== this.#received.segments) this.#received = { segments: message.segments, chunks: 0 };
        this.#giveUpAt = undefined;
        if (!message.streaming) this.send({ type: "end_project_keep_session" });
        this.state = "Live";
        break;
      case "prompt_ready":
        this.state = "Your prompt is next";
        break;
      case "ltx2_segment_start":
        this.shots[index] ??= { prompt: message.prompt, start: Infinity, job: { stage: "queued", progress: 0 } };
        this.state = `Rendering shot ${index + 1}`;
        this.pace();
        break;
      case "segment_status":
        if (this.shots[index]?.job) this.shots[index].job = message;
        break;
      case "media_init":
        this.playing = true;
        this.shots[index].start = message.start_seconds;
        this.#player.begin(message.mime, message.start_seconds);
        break;
      case "media_segment_complete":
        this.#received = { segments: this.#received.segments + 1, chunks: 0 };
        this.shots[index].job = null;
        this.state = "Live";
        break;
      case "ltx2_stream_complete":
        this.send({ type: "end_project_keep_session" });
        break;
      case "video_stored":
        this.stored = message.video;
        break;
      case "project_idle":
        this.#leave();
        break;
      case "session_timeout":
      case "error":
        this.notice = message.message;
    }
  }
}
