// Plays the takes on the page in step, under one set of controls.

import { h } from "./elements.js";
import { redraw } from "./page.js";
import { tool } from "./parts.js";

const FAR_SECONDS = 0.25;

let paused = matchMedia("(prefers-reduced-motion)").matches;
let heard = null; // The id of the take whose sound is on.
let running = false;

const players = () => [...document.querySelectorAll("video.in-step")].filter((video) => video.readyState >= video.HAVE_METADATA);
const leaderOf = (videos) => videos.find((video) => video.dataset.key === heard) ?? videos[0];

function seek(seconds) {
  for (const video of players()) video.currentTime = seconds;
}

/** A seek stalls a video, so one that is only a little off changes its pace instead. */
function follow(video, leader) {
  const behind = leader.currentTime - video.currentTime;
  if (Math.abs(behind) > (paused ? 0.001 : FAR_SECONDS) && !video.seeking) video.currentTime = leader.currentTime;
  const rate = Math.abs(behind) < 0.02 ? 1 : behind > 0 ? 1.15 : 0.85;
  if (video.playbackRate !== rate) video.playbackRate = rate;
}

function tick() {
  const scrubber = document.getElementById("scrubber");
  running = Boolean(scrubber);
  if (!running) return;
  requestAnimationFrame(tick);
  const videos = players();
  const leader = leaderOf(videos);
  if (!leader) return;
  if (leader.ended && !paused) seek(0);
  const waits = paused || videos.some((video) => video.seeking);
  for (const video of videos) {
    video.muted = video.dataset.key !== heard;
    follow(video, leader);
    if (waits) video.pause();
    else if (video.paused && !video.ended) video.play().catch(() => {});
  }
  if (!paused) scrubber.value = leader.currentTime;
  document.getElementById("playhead").firstChild.data = `${leader.currentTime.toFixed(2)} s`;
}

export const soundTool = (id, name) =>
  tool(heard === id ? "sound" : "muted", `Hear ${name}`, () => { heard = heard === id ? null : id; }, { "aria-pressed": String(heard === id) });

export function togglePlaying() {
  paused = !paused;
  redraw();
}

export function transport(seconds, fps) {
  if (!running) requestAnimationFrame(tick);
  running = true;
  const now = leaderOf(players())?.currentTime ?? 0;
  const oninput = ({ target }) => {
    paused = true;
    seek(Number(target.value) + 0.5 / fps); // The middle of a frame is that frame in every browser.
    redraw();
  };
  return h("div.transport",
    tool(paused ? "play" : "pause", paused ? "Play all" : "Pause all", togglePlaying),
    h("input", { id: "scrubber", type: "range", min: 0, max: seconds, step: 1 / fps, value: now, "aria-label": "Time", oninput }),
    h("span", { id: "playhead" }, `${now.toFixed(2)} s`));
}
