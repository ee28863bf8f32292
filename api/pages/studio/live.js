// The Live tab: a video that is steered while it plays. It goes on while another tab is shown.

import { nameOf, pictureOf, store } from "./assets.js";
import { h } from "./elements.js";
import { caveat, ideas, modelNamed, sizeText } from "./models.js";
import { memory, pause, redraw } from "./page.js";
import { acting, button, chooseFiles, dropsOn, icon, meter, prose, select, tool, welcome } from "./parts.js";
import { Source } from "./player.js";
import { Session } from "./session.js";
import { fileOf, stateOf, timeLeft } from "./videos.js";

const SHAPES = { "16:9": "Landscape", "9:16": "Portrait", "1:1": "Square" };
const LENGTHS = [["6", "6 shots"], ["12", "12 shots"], ["0", "Until I finish"]];

const form = { prompt: "", model: "", size: "", shots: "6", image: null, ...memory.get("live") };
let fleet = null; // From /status.
let session = null;
let uploading = false;

const readyGroups = () => Object.values(fleet?.gpu_status ?? {}).filter((group) => group.ready);
const chosenModel = () => modelNamed(form.model) ?? modelNamed(fleet?.default_model_id);
export const isLive = () => Boolean(session?.open);

function change(fields) {
  memory.set("live", Object.assign(form, fields));
}

export async function awaitWorkers() {
  while (!readyGroups().length) {
    fleet = await fetch("/status").then((reply) => reply.json()).catch(() => fleet);
    redraw();
    await pause(1000);
  }
}

/** A CPU needs minutes for a shot at full size. */
const isSlow = (model) => model.demo || (readyGroups().length > 0 && readyGroups().every((group) => group.device === "cpu"));

function sizeFor(model) {
  if (model.sizes.some(({ size }) => size === form.size)) return form.size;
  return isSlow(model) ? model.sizes.findLast(({ aspect_ratio }) => aspect_ratio === "16:9").size : model.size;
}

function setPrompt(prompt) {
  change({ prompt });
  Object.assign(document.getElementById("live-prompt"), { value: prompt }).focus();
}

/** The size turns to the picture's way up. */
async function useImage([file, ...others]) {
  if (!file || isLive()) return;
  if (others.length) throw new Error("A session starts on one picture.");
  uploading = true;
  redraw();
  const image = await store(file).finally(() => { uploading = false; });
  if (image.type !== "image") throw new Error(`${file.name} is no picture.`);
  const model = chosenModel();
  const edge = (model.sizes.find(({ size }) => size === sizeFor(model)) ?? model.sizes[0]).short_edge;
  const ratio = image.width > 1.2 * image.height ? "16:9" : image.height > 1.2 * image.width ? "9:16" : "1:1";
  change({ image, size: model.sizes.find((each) => each.short_edge === edge && each.aspect_ratio === ratio).size });
}

function start(model, prompt) {
  if (!Source) throw new Error("This browser cannot play a stream: it has no Media Source Extensions.");
  session = new Session(document.getElementById("live-video"), {
    curated_prompts: [prompt],
    auto_extension_enabled: true,
    generation_segment_cap: Number(form.shots),
    model_id: model.id,
    size: sizeFor(model),
    first_frame: model.inputs.first_frame ? form.image?.id : undefined,
    num_inference_steps: isSlow(model) && !model.demo && !model.distilled ? 4 : undefined,
  });
  session.firstPrompt = prompt;
}

function send(event) {
  event.preventDefault();
  const prompt = form.prompt.trim();
  if (!prompt || uploading) return setPrompt(form.prompt);
  if (!isLive()) start(chosenModel(), prompt);
  else if (session.send({ type: "append_prompt", prompt })) session.notice = "";
  else throw new Error("Not connected yet. Send it again in a moment.");
  setPrompt("");
}

function stage(model) {
  const job = session?.shots[0]?.job;
  const offers = ideas(model).map((idea) => button(idea, () => setPrompt(idea), { kind: "chip" }));
  const video = document.getElementById("live-video");
  return h("div.stage",
    h("video", { id: "live-video", src: video?.getAttribute("src"), playsinline: true, controls: session?.playing, ontimeupdate: () => session.pace() }),
    !session?.playing && (isLive()
      ? welcome("Making the first shot", job ? [stateOf(job), timeLeft(job)].filter(Boolean).join(", ") : session.state, meter(job?.progress ?? 0, "First shot"))
      : welcome("Direct a scene while it plays", "Each shot begins where the last one ended. Type again to steer the next.", offers)));
}

function reel() {
  const shots = session?.shots ?? [];
  const item = ({ prompt, job }, index) => {
    const playing = index === session.current;
    return h(`li${playing ? ".playing" : ""}`, { title: prompt },
      h("b", `Shot ${index + 1}`, job && h("small", `${job.progress}%`)), prose("span.caption", prompt),
      job ? meter(job.progress, `Shot ${index + 1}`) : playing && h("div.meter.played", h("span", { style: `width: ${100 * session.played}%` })));
  };
  return h("ol", { id: "reel", "aria-label": "Shots", tabindex: shots.length > 6 ? 0 : null },
    shots.map(item), Array.from({ length: Math.max(0, 6 - shots.length) }, () => h("li", { "aria-hidden": "true" })));
}

function firstImage() {
  const disabled = isLive();
  if (!form.image) return button(uploading ? "Uploading…" : "First image", async () => useImage(await chooseFiles("image/*,.heic,.heif")), { picture: "image", disabled });
  return h("span.attached", { title: nameOf(form.image) }, pictureOf(form.image), tool("close", "Remove the first image", () => change({ image: null }), { disabled }));
}

function controls(model) {
  const disabled = isLive();
  const choose = (name, label, value, options) => select(value, options, (next) => change({ [name]: next }), { "aria-label": label, disabled });
  const sizes = model.sizes.filter(({ aspect_ratio }) => aspect_ratio in SHAPES).map(({ size, aspect_ratio }) => [size, `${SHAPES[aspect_ratio]}, ${sizeText(size)}`]);
  if (!sizes.some(([size]) => size === sizeFor(model))) sizes.unshift([sizeFor(model), sizeText(sizeFor(model))]);
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  };
  return h("form.director", { onsubmit: acting(send), ...dropsOn(useImage) },
    h("textarea", {
      id: "live-prompt", rows: 2, dir: "auto", "aria-label": "Prompt", value: form.prompt, onkeydown,
      placeholder: disabled ? "What happens next?" : "Describe a scene, and how it sounds",
      oninput: ({ target }) => change({ prompt: target.value }),
    }),
    h("p.refusal", { role: "alert", dir: "auto" }, session?.notice),
    h("div.actions",
      fleet.model_ids.length > 1 && choose("model", "Model", model.id, fleet.model_ids.map((id) => [id, id])),
      choose("size", "Size", sizeFor(model), sizes), choose("shots", "Length", form.shots, LENGTHS),
      model.inputs.first_frame > 0 && firstImage(),
      h("div.actions.end",
        disabled && button("Finish", () => session.finish(), { disabled: session.finishing }),
        session?.stored && h("a.button", { href: fileOf(session.stored), download: "" }, icon("download"), "Download MP4"),
        h("button.primary", disabled ? "Steer" : "Start"))));
}

export function liveTab() {
  const model = chosenModel();
  if (!model || !fleet?.model_ids) return null;
  if (session && !session.open && !session.ticket && session.firstPrompt) {
    setPrompt(form.prompt || session.firstPrompt); // It never began, so its prompt comes back.
    session.firstPrompt = null;
  }
  const state = session?.state ?? (readyGroups().length ? "Ready" : "No worker is ready yet");
  return [
    h(`p.on-air${isLive() ? ".lit" : ""}`, isLive() && session.secondsLeft <= 60 && h("span", `Ends in ${session.secondsLeft} s`), h("span", { role: "status" }, state)),
    stage(model), reel(), controls(model), caveat(model) && h("p.caveat", caveat(model)),
  ];
}
