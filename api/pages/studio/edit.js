// Changes to a sequence that have not been rendered yet. They outlast a reload.

import { modelNamed } from "./models.js";
import { memory, randomWord } from "./page.js";
import { promptOf, secondsOf } from "./videos.js";

/**
 * A shot has a `key`, and shows a `prompt`, `seconds` and a `join`. It is an old one by its `number`, a finished
 * `video`, or new. `changes` are the fields that it is to be rendered with.
 */
export const finishedShot = (video) => ({
  key: randomWord(), video: video.id, prompt: video.prompt, seconds: secondsOf(video), join: "cut",
});

export const newShot = (changes) => ({ key: randomWord(), ...changes, changes });

function storedShots(video) {
  if (!video.shots) return [{ ...finishedShot(video), key: 0 }];
  return video.shots.map((shot, number) => ({ key: number, number, prompt: promptOf(shot), seconds: shot.num_frames / video.fps, join: shot.join }));
}

export const isEdited = (video) => Boolean(memory.get(`edit-${video.id}`));
export const shotsOf = (video) => memory.get(`edit-${video.id}`) ?? storedShots(video);
export const discard = (video) => memory.set(`edit-${video.id}`, null);

export const changed = (shot, changes) => ({ ...shot, ...changes, changes: { ...shot.changes, ...changes } });

export function setShots(video, shots) {
  const same = JSON.stringify(shots) === JSON.stringify(storedShots(video));
  memory.set(`edit-${video.id}`, same ? null : shots);
}

/** The first shot has nothing to continue, but it may move on again. */
export const joinOf = (shot, index) => (index === 0 ? "cut" : shot.join);

/** For each shot, whether it has to be rendered. One that continues another depends on it. */
export function toRender(video, shots) {
  const fresh = [];
  shots.forEach((shot, index) => {
    const follows = index > 0 && shots[index - 1].number === shot.number - 1 && !fresh[index - 1];
    const failed = video.shots?.[shot.number]?.status === "failed";
    fresh.push(!shot.video && Boolean(shot.changes || failed || (shot.join === "continue" && !follows)));
  });
  return fresh;
}

export function request(video, shots) {
  const listed = shots.map((shot, index) => {
    if (shot.video) return { video: shot.video };
    const changes = { ...shot.changes, ...(joinOf(shot, index) !== shot.join && { join: "cut" }) };
    // No model takes both references and the frame to continue from.
    return { shot: shot.number, ...changes, ...(changes.join === "continue" && { references: [] }) };
  });
  if (video.shots) return { path: `sequences/${video.id}/retake`, body: { shots: listed } };
  return { path: "sequences", body: { metadata: video.metadata, shots: listed.map((shot) => (shot.video ? shot : { ...likeOf(video), ...shot })) } };
}

/** A retake's new shots are like their neighbours. Those of a first sequence must say so. */
function likeOf(video) {
  const shape = { size: video.size, fps: video.fps };
  const model = modelNamed(video.model);
  if (!model || video.references) return shape;
  const parameters = Object.fromEntries(model.parameters.map(({ name }) => [name, video[name]]));
  return { ...shape, model: model.id, num_inference_steps: video.num_inference_steps, loras: video.loras, ...parameters };
}
