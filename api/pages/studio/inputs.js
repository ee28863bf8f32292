// The form's frames and references. A file that is dropped, pasted or chosen becomes an asset at once.

import { factsOf, nameOf, pickAsset, pictureOf, store } from "./assets.js";
import { KEYFRAMES, change, chooseModel, chosenModel, draft, keyframes } from "./draft.js";
import { h } from "./elements.js";
import { offer } from "./models.js";
import { redraw } from "./page.js";
import { acting, button, chooseFiles, dropsOn, group, icon, input, meter, prose, tool } from "./parts.js";
import { getFile } from "./server.js";

const TITLES = { first_frame: "First frame", last_frame: "Last frame" };
const PICTURES = "image/*,.heic,.heif,.avif";

const uploads = new Set();
export const isUploading = () => uploads.size > 0;

function place(role, asset) {
  if (role === "references") return change({ references: [...draft.references, asset] });
  if (asset.type !== "image") throw new Error(`${nameOf(asset)} is no picture, so it cannot be a frame. It is among your assets.`);
  change({ [role]: asset, followsFrame: draft.followsFrame || !keyframes(chosenModel()).length });
}

/** One at a time, since their order decides their labels. A bad file does not hold back the others. */
async function add(role, files) {
  const most = role === "references" ? chosenModel().inputs.references - draft.references.length : 1;
  if (files.length > most) throw new Error(`That is ${files.length} files, and there is room for ${most}.`);
  const batch = files.map((file) => ({ role, file, share: 0 }));
  for (const each of batch) uploads.add(each);
  const faults = [];
  for (const each of batch) {
    redraw();
    try {
      place(role, await store(each.file, (share) => { each.share = share; redraw(); }));
    } catch (error) {
      faults.push(error.message);
    }
    uploads.delete(each);
  }
  if (faults.length) throw new Error(faults.join("\n"));
}

/** For files that came to the form as a whole. */
export async function addAnywhere(files) {
  if (draft.extends) throw new Error("An extension starts on its video's last frame, and takes no files.");
  const model = chosenModel();
  if (model.inputs.references) return add("references", files);
  const free = KEYFRAMES.filter((role) => model.inputs[role] && !draft[role]);
  if (files.length > free.length) throw new Error(`${model.id} has room for ${free.length} more pictures. Drop one on a frame to replace it.`);
  await Promise.all(files.map((file, index) => add(free[index], [file])));
}

/** A video's inputs, as the model was given them, made into assets. */
export async function inputsOf(video) {
  const roles = video.extended_from_video_id ? [] : (video.keyframes ?? video.references?.map(() => "references") ?? []);
  const inputs = { references: [] };
  for (const [index, role] of roles.entries()) {
    const file = await getFile(`videos/${video.id}/inputs/${index}`);
    const asset = await store(new File([file], `Input ${index + 1} of ${video.id}`));
    if (role === "references") inputs.references.push(asset);
    else inputs[role] = asset;
  }
  return inputs;
}

const progressOf = (role) =>
  [...uploads].filter((each) => each.role === role).map(({ file, share }) =>
    h("div.upload", prose("small", file.name), meter(Math.round(100 * share), "Upload")));

async function pick(role) {
  const asset = await pickAsset(role !== "references");
  if (asset) place(role, asset);
}

function frame(role) {
  const [asset, title] = [draft[role], TITLES[role].toLowerCase()];
  const choose = async () => add(role, await chooseFiles(PICTURES));
  return h("div.slot", { "data-key": role, ...dropsOn((files) => add(role, files)) },
    h(`button.drop${asset ? ".full" : ""}`, { type: "button", name: role, "aria-label": `Upload a ${title}`, onclick: acting(choose) },
      asset ? pictureOf(asset) : icon("image"), h("span", TITLES[role])),
    progressOf(role),
    h("div.under",
      asset ? prose("small", nameOf(asset)) : h("small", "Drop or click"),
      asset ? tool("close", `Remove the ${title}`, () => change({ [role]: null })) : tool("stack", `Choose a ${title} from assets`, () => pick(role))));
}

export function frames(model) {
  const roles = KEYFRAMES.filter((role) => model.inputs[role]);
  const other = offer.models.find((each) => each.family === model.family && each.inputs.references);
  const hint = other ? button("Use references instead", () => chooseModel(other.id), { kind: "link" }) : "optional";
  return roles.length > 0 && group("Frames", hint, h("div.pair", roles.map(frame)));
}

/** As the server gives them: each kind is counted from 1, and a video's sound takes an Audio number too. */
function labelsOf(assets) {
  const counts = { Picture: 0, Video: 0, Audio: 0 };
  const words = (asset) => [{ image: "Picture", video: "Video" }[asset.type], asset.has_audio && "Audio"].filter(Boolean);
  return assets.map((asset) => words(asset).map((word) => `<${word} ${++counts[word]}>`));
}

function mention(label) {
  const box = document.getElementById("prompt");
  const gap = /\S$/.test(box.value.slice(0, box.selectionStart)) ? " " : "";
  box.setRangeText(`${gap}${label} `, box.selectionStart, box.selectionEnd, "end");
  box.focus();
  change({ prompt: box.value });
}

export function references() {
  const all = draft.references;
  const labels = labelsOf(all);
  const put = (index, removed, ...added) => change({ references: all.toSpliced(index, removed, ...added) });
  const row = (asset, index) =>
    h("li.reference", pictureOf(asset),
      h("div.about",
        h("div.actions", labels[index].map((label) => button(label, () => mention(label), { kind: "chip", title: "Put it in the prompt" }))),
        prose("small", [nameOf(asset), factsOf(asset)].join(" · "))),
      asset.type !== "image" && input(asset.start ?? "", (start) => put(index, 1, { ...asset, start }),
        { inputmode: "decimal", placeholder: "from 0 s", "aria-label": `Start of ${labels[index][0]}, in seconds` }),
      index > 0 && tool("back", `Move ${labels[index][0]} up`, () => put(index - 1, 2, asset, all[index - 1]), { class: "tool up" }),
      tool("close", `Remove ${labels[index][0]}`, () => put(index, 1)));
  const choose = async () => add("references", await chooseFiles(`${PICTURES},video/*,audio/*`, true));
  return group("References", button("From assets", () => pick("references"), { kind: "link" }),
    h("ul", all.map(row)), progressOf("references"),
    h("button.drop.low", { type: "button", name: "references", onclick: acting(choose), ...dropsOn((files) => add("references", files)) },
      icon("plus"), h("span", "Add pictures, videos or sounds")));
}
