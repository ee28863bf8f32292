// What can be done with a video.

import { change, extensionOf, settingsOf } from "./draft.js";
import { h } from "./elements.js";
import { inputsOf } from "./inputs.js";
import { go } from "./page.js";
import { button, confirmed, icon, toast, tool } from "./parts.js";
import { post, remove } from "./server.js";
import { fileOf, forget, hasEnded, promptOf, remember } from "./videos.js";

function write(fields) {
  change(fields);
  go("create");
  setTimeout(() => Object.assign(document.getElementById("prompt") ?? {}, { value: fields.prompt }).focus?.(), 100);
}

async function reuse(video) {
  const settings = settingsOf(video);
  write({ ...settings, ...(await inputsOf(video)) });
}

export async function erase(videos) {
  const what = videos.length > 1 ? `these ${videos.length} videos` : "this video";
  const prompt = promptOf(videos[0]);
  if (!(await confirmed(`Delete ${what} for good?`, prompt.length > 200 ? `${prompt.slice(0, 200)}…` : prompt, "Delete"))) return;
  for (const { id } of videos) {
    await remove(`videos/${id}`).catch((error) => error.status === 404 || Promise.reject(error));
    forget(id);
  }
  toast("Deleted.");
}

const tell = (verb, video) => async () => remember(await post(`videos/${video.id}/${verb}`));

/** Those of a job that has not ended. */
export const steering = (video) => [
  video.stage === "paused" && !hasEnded(video) && button("Continue", tell("continue", video), { kind: "primary" }),
  !hasEnded(video) && button("Cancel", tell("cancel", video)),
];

export async function cancelAll(videos) {
  for (const video of videos.filter((each) => !hasEnded(each))) await tell("cancel", video)();
}

export const downloadOf = (video, format) =>
  h("a.button", { href: fileOf(video, format.name), download: true }, icon("download"), format.name);

/** With a take's `name` they are icons alone. */
export function actions(video, name) {
  const offer = (picture, label, action) => (name ? tool(picture, `${label}: ${name}`, action, { "data-key": label }) : button(label, action, { picture }));
  const file = video.data && { href: fileOf(video), download: true };
  return [
    file && (name
      ? h("a.tool", { ...file, title: `Download: ${name}`, "aria-label": `Download: ${name}` }, icon("download"))
      : h("a.button.primary", file, icon("download"), "Download")),
    !video.shots && offer("reuse", "Reuse settings", () => reuse(video)),
    video.data && offer("extend", "Extend", () => write(extensionOf(video))),
    video.data && !video.shots && offer("film", "Start a sequence", () => go(`sequence/${video.id}`)),
    hasEnded(video) && offer("trash", "Delete", () => erase([video])),
  ];
}
