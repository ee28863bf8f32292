// The team's assets: uploading them, showing them, and choosing among them.

import { h } from "./elements.js";
import { bytes, duration } from "./formats.js";
import { randomWord, redraw } from "./page.js";
import { acting, ask, button, icon, prose, tool } from "./parts.js";
import { get, getFile, remove, upload } from "./server.js";

const LARGEST_FILE = 200 * 2 ** 20;
const LARGEST_SHOWN = 32 * 2 ** 20;

const pictures = new Map(); // The addresses of small copies, by asset. Null while there is none.

/** A still of 240 pixels, so that the file itself need not be kept. The browser may not know the format. */
async function makePicture(asset, file) {
  const url = URL.createObjectURL(file);
  try {
    const media = await new Promise((resolve, onerror) => {
      const ready = ({ target }) => resolve(target);
      // A video that has only loaded may draw as nothing, and many begin with black.
      const onloadeddata = ({ target }) => { target.currentTime = asset.seconds / 2; };
      h(asset.type === "image" ? "img" : "video", { onload: ready, onloadeddata, onseeked: ready, onerror, src: url });
    });
    const [width, height] = [media.naturalWidth ?? media.videoWidth, media.naturalHeight ?? media.videoHeight];
    const scale = 240 / Math.max(width, height);
    const canvas = h("canvas", { width: Math.ceil(width * scale), height: Math.ceil(height * scale) });
    canvas.getContext("2d").drawImage(media, 0, 0, canvas.width, canvas.height);
    pictures.set(asset.id, URL.createObjectURL(await new Promise((resolve) => canvas.toBlob(resolve))));
    redraw();
  } catch {
    // Its icon stays.
  }
  URL.revokeObjectURL(url);
}

let fetching = Promise.resolve();

export function pictureOf(asset) {
  if (!pictures.has(asset.id)) {
    pictures.set(asset.id, null);
    if (asset.type !== "audio" && asset.bytes <= LARGEST_SHOWN) {
      fetching = fetching.then(() => getFile(`assets/${asset.id}/content`)).then((file) => makePicture(asset, file), () => {});
    }
  }
  const src = pictures.get(asset.id);
  return h("span.thumb", src ? h("img", { src, alt: "" }) : icon({ image: "image", video: "film", audio: "sound" }[asset.type]));
}

export const nameOf = (asset) => asset.name ?? asset.id;
export const factsOf = (asset) =>
  [asset.width && `${asset.width} × ${asset.height}`, asset.seconds && duration(asset.seconds)].filter(Boolean).join(" · ");

/** It gets the file's name. The same file under that name is the same asset, and another gets a number too. */
export async function store(file, onprogress = () => {}) {
  if (file.size > LARGEST_FILE) throw new Error(`${file.name} has ${bytes(file.size)}. Cut it to ${bytes(LARGEST_FILE)} or less.`);
  let letters = [...file.name.replace(/[/\\\p{Cc}]/gu, " ")];
  while (new Blob(letters).size > 110) letters = letters.slice(1);
  const name = letters.join("");
  try {
    const asset = await upload(file, name, onprogress).catch((error) => {
      if (error.code !== "name_taken") throw error;
      return upload(file, `${randomWord() % 1e6} ${name}`, onprogress);
    });
    pictures.set(asset.id, null);
    if (asset.type !== "audio") makePicture(asset, file);
    return asset;
  } catch (error) {
    throw new Error(`${file.name}: ${error.message}`);
  }
}

/** Resolves to the asset that the user picks, if any. */
export async function pickAsset(onlyImages) {
  let page = await get("assets", { limit: 24 });
  let assets = page.data;
  let doomed = null;
  const more = async () => {
    page = await get("assets", { limit: 24, after: page.last_id });
    assets = [...assets, ...page.data];
  };
  const erase = async (asset) => {
    await remove(`assets/${asset.id}`);
    assets = assets.filter((each) => each !== asset);
    page.used_bytes = (await get("assets", { limit: 0 })).used_bytes;
  };
  const row = (asset, finish) =>
    h("li", { "data-key": asset.id },
      h("button.asset", { type: "button", disabled: onlyImages && asset.type !== "image", onclick: () => finish(asset) },
        pictureOf(asset), h("span.about", prose("b", nameOf(asset)), h("small", [factsOf(asset), bytes(asset.bytes)].filter(Boolean).join(" · ")))),
      doomed === asset
        ? h("button.danger", { type: "button", onclick: acting(() => erase(asset)) }, "Delete for good")
        : tool("trash", `Delete ${nameOf(asset)}`, () => { doomed = asset; }));
  return ask("Your team's assets", (finish) => [
    h("p", assets.length ? `This key has stored ${bytes(page.used_bytes)}${page.quota_bytes ? ` of ${bytes(page.quota_bytes)}` : ""}.` : "There are none yet. A file that you drop on the form becomes one."),
    h("ul.assets", assets.map((asset) => row(asset, finish))),
    page.has_more && button("Show more", more),
  ]);
}
