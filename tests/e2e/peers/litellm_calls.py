"""litellm_calls.py URL KEY PICTURE makes videos through LiteLLM, saves them here, and prints what it was told."""

import asyncio
import base64
import json
import sys
import time
from pathlib import Path

import litellm

url, key, picture = sys.argv[1:]
server = {"api_base": f"{url}/v1", "api_key": key}
small = {"size": "96x64", "seconds": "4", "seed": 7, "extra_body": {"num_inference_steps": 2}}
image = {
    "type": "image_url",
    "image_url": {"url": f"data:;base64,{base64.b64encode(Path(picture).read_bytes()).decode()}"},
}
told = {}


def collect(name, video):
    while (status := litellm.video_status(video.id, **server)).status in ("queued", "in_progress"):
        time.sleep(0.1)
    Path(f"{name}.mp4").write_bytes(litellm.video_content(video.id, **server))
    told[name] = status.model_dump()
    return video


def make(name, model, **fields):
    return collect(name, litellm.video_generation(name, model, **small, **server, **fields))


async def route():
    """As LiteLLM's proxy does, which finds the server and its key from the video's id."""
    router = litellm.Router([{"model_name": "video", "litellm_params": {"model": "openai/default", **server}}])
    collect("routed", await router.avideo_generation(model="video", prompt="routed", **small))


text = make("text", "openai/default")
with open(picture, "rb") as file:
    make("image", "openai/MiniMax-H3", input_reference=file)
make("last", "hosted_vllm/default", frame_images=[image | {"frame_type": "last_frame"}])
make("reference", "hosted_vllm/default", input_references=[image], reference_resize_mode="match")
collect("longer", litellm.video_extension(text.id, "longer", seconds="4", **server))
asyncio.run(route())

page = litellm.video_list(limit=4, custom_llm_provider="openai", **server)
rest = litellm.video_list(after=page["last_id"], custom_llm_provider="openai", **server)
told["listed"] = [[video["prompt"] for video in each["data"]] for each in (page, rest)]
try:
    litellm.video_generation("too long", "openai/default", seconds="60", **server)
except litellm.BadRequestError as error:
    told["refusal"] = str(error)
print(json.dumps(told))
