"""The steps of diffusers' pipeline, run one at a time, each with only the component that it needs."""

import gc
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import diffusers
import torch
import transformers
from accelerate import init_empty_weights
from diffusers.modular_pipelines import PipelineState
from diffusers.modular_pipelines.minimax_h3 import before_denoise, before_encoder, decoders, encoders
from PIL import Image
from safetensors.numpy import save_file
from torch import Tensor, nn

from verify.attention import Processor, Tiles
from verify.case import EXACT, USUAL, Array, Arrays, Case, Plan
from verify.weights import Weights, check_adapter, fill, free_bytes

Tensors = dict[str, Tensor]
Rows = tuple[Tensor, Tensor]  # Of the picture and of the sound, without those of a first frame.

TEXT_LAYERS = 50
NEVER_READ = re.compile(rf"model\.language_model\.(norm|layers\.{TEXT_LAYERS})\.")
LAYOUT = ("token_tags", "position_ids", "video_indices", "audio_indices", "text_indices")


class Pipeline(diffusers.MiniMaxH3ModularPipeline):  # type: ignore[misc]
    """diffusers refuses clips under 5 s and the engine's longest, of 15.08 s, though it computes them as any other."""

    min_duration, max_duration = 0, 16
    _execution_device = torch.device("cpu")


@dataclass
class Encoded:
    """A request that is ready for its first step."""

    case: Case
    state: Any
    given: Tensors  # From float32.
    usual_text: Tensor  # With nothing from float32.
    tiles: Tiles | None

    def rows(self, step: int) -> Rows:
        return self.given[f"video.{step}"], self.given[f"audio.{step}"]

    def save(self) -> None:
        save_file(as_arrays(self.given), self.case.given)


def named(step: int, rows: Rows) -> Tensors:
    return {f"video.{step}": rows[0].cpu(), f"audio.{step}": rows[1].cpu()}


def as_arrays(tensors: Tensors) -> Arrays:
    return {
        name: (x if x.dtype == torch.uint8 else x.float()).contiguous().cpu().numpy() for name, x in tensors.items()
    }


def to_yuv(rgb: Tensor) -> Tensor:
    """[RGB, y, x] in [0, 1] as the engine delivers it, but unrounded: planar 4:2:0, BT.709 in limited range."""
    red, green, blue = rgb
    luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    chroma = nn.functional.avg_pool2d(torch.stack([(blue - luma) / 1.8556, (red - luma) / 1.5748]), 2)
    return torch.cat([16 + 219 * luma.flatten(), 128 + 224 * chroma.flatten()])


class Reference:
    def __init__(self, plan: Plan) -> None:
        torch.set_grad_enabled(False)
        torch.backends.cudnn.allow_tf32 = False
        warnings.filterwarnings("ignore", ".*weight_norm.* is deprecated")
        diffusers.utils.logging.set_verbosity_error()
        diffusers.utils.logging.disable_progress_bar()
        for adapter in plan.adapters:
            check_adapter(adapter)
        self.plan = plan
        self.device = torch.device("cuda" if plan.gpus else "cpu")
        self.usual_decoder_type = torch.float16 if plan.gpus else torch.float32
        self.pipeline = Pipeline()
        self.pipeline._execution_device = self.device
        self.pipeline.tokenizer = transformers.AutoTokenizer.from_pretrained(plan.folder / "tokenizer")
        self.pipeline.processor = transformers.Qwen3VLProcessor.from_pretrained(plan.folder / "processor")
        for name, shift in zip(("scheduler", "audio_scheduler"), plan.shifts, strict=True):
            # diffusers does not read how a distillation is to be sampled, so there it takes the engine's word.
            stated = {"shift": shift, "shift_provided_sigmas": True} if plan.distilled else {}
            config = diffusers.MiniMaxH3Scheduler.load_config(plan.folder / name)
            setattr(self.pipeline, name, diffusers.MiniMaxH3Scheduler.from_config(config | stated))

    @contextmanager
    def _holding(self, name: str, component: nn.Module) -> Iterator[Any]:
        setattr(self.pipeline, name, component)
        try:
            yield component
        finally:
            setattr(self.pipeline, name, None)
            component.to_empty(device="meta")  # Whoever still refers to it.
            gc.collect()

    def text_encoder(self, dtype: torch.dtype) -> Any:
        config = transformers.AutoConfig.from_pretrained(self.plan.folder / "text_encoder")
        config.text_config.num_hidden_layers = TEXT_LAYERS + 1  # The last one's result is normalised, and is not read.
        with init_empty_weights(include_buffers=False):
            model = transformers.Qwen3VLForConditionalGeneration(config)
        model.lm_head = None
        stored = Weights(self.plan.folder / "text_encoder/model", self.device)

        def read(name: str) -> Tensor:
            unused = NEVER_READ.match(name)
            return torch.zeros(model.get_parameter(name).shape, device=self.device) if unused else stored(name)

        fill(model, model.model.language_model.layers, read, lambda _: dtype, self.device, room=0)
        return self._holding("text_encoder", model)

    def transformer(self, dtype: torch.dtype, rows: int) -> Any:
        """With room beside it for a sequence of so many rows."""
        kind = diffusers.MiniMaxH3Transformer3DModel
        with init_empty_weights(include_buffers=False):
            model = kind.from_config(kind.load_config(self.plan.folder / "transformer"))
            for block in model.transformer_blocks if self.plan.sparsity is not None else ():
                block.attn.to_gate_compress = nn.Linear(model.config.hidden_size, block.attn.inner_dim, bias=False)

        def dtype_of(name: str) -> torch.dtype:
            return torch.float32 if set(name.split(".")) & set(kind._keep_in_fp32_modules) else dtype

        # Room is left for a block's activations, the layers outside the blocks, and a block that passes through.
        working = rows * (16 * model.config.hidden_size + 4 * model.config.ffn_dim) * dtype.itemsize
        room = free_bytes(self.device) - working - 600 * model.config.hidden_size**2
        stored = Weights(self.plan.folder / "transformer/diffusion_pytorch_model", self.device, self.plan.adapters)
        fill(model, model.transformer_blocks, stored, dtype_of, self.device, room)
        return self._holding("transformer", model)

    def vae(self, dtype: torch.dtype) -> Any:
        model = diffusers.AutoencoderKLMiniMaxH3.from_pretrained(self.plan.folder / "vae", dtype=dtype)
        return self._holding("vae", model.to(self.device))

    def audio_vae(self) -> Any:
        model = diffusers.AutoencoderKLMiniMaxH3Audio.from_pretrained(self.plan.folder / "audio_vae")
        return self._holding("audio_vae", model.to(self.device, torch.float32))

    def _run(self, state: Any, *steps: Any) -> None:
        for step in steps:
            step()(self.pipeline, state)

    def _read_prompt(self, state: Any, vision: Tensor | None = None) -> Tensors:
        """With `vision` in place of the vision tower's own result, if it is given."""
        seen: Tensors = {}

        def note_tokens(_module: nn.Module, _args: object, named_args: Tensors) -> None:
            seen["tokens"] = named_args["input_ids"][0]

        def note_vision(_module: nn.Module, _args: object, result: Any) -> None:
            seen["vision"] = torch.stack([result.pooler_output, *result.deepstack_features])
            if vision is not None:
                result.pooler_output, *result.deepstack_features = vision.to(seen["vision"])

        model = self.pipeline.text_encoder.model
        with model.register_forward_pre_hook(note_tokens, with_kwargs=True):  # noqa: SIM117
            with model.visual.register_forward_hook(note_vision):
                self._run(state, encoders.MiniMaxH3FL2VATextEncoderStep)
        return seen | {"text": state.get("prompt_embeds")[0]}

    def _lay_out(self, state: Any) -> Tensors:
        """Encodes any first frame, and draws the noise."""
        results = {}
        self._run(state, before_denoise.MiniMaxH3PrepareLayoutStep)
        if state.get("keyframes"):
            with self.vae(torch.float32):
                self._run(state, encoders.MiniMaxH3KeyframeVaeEncoderStep)
            self._run(state, before_denoise.MiniMaxH3PrepareConditionLatentsStep)
            results["input_rows"] = state.get("condition_rows")
        self._run(state, before_denoise.MiniMaxH3PrepareLatentsStep)
        noise = named(0, (state.get("latents"), state.get("audio_latents")))
        return results | noise | {"positions": state.get("position_ids")}

    def _schedulers(self, steps: int) -> list[Any]:
        """Of the picture and of the sound, both before their first step."""
        both = [self.pipeline.scheduler, self.pipeline.audio_scheduler]
        for scheduler in both:
            scheduler.set_timesteps(steps + 1, sigmas=[*self.plan.ladder, 0] if self.plan.ladder else None)
        return both

    def _tiles(self, state: Any) -> Tiles | None:
        if self.plan.sparsity is None:
            return None
        before = [
            len(state.get("text_indices")),
            state.get("num_condition_video_rows"),
            len(state.get("audio_indices")),
        ]
        grid = state.get("num_latent_frames"), state.get("latent_height") // 2, state.get("latent_width") // 2
        return Tiles.of(before, grid, self.plan.sparsity, self.device)

    def encode(self, case: Case, picture: Array | None = None) -> Encoded:
        """Writes both sources' results. `picture` is a first frame of the case's size, [y, x, RGB] in bytes."""
        state = PipelineState()
        inputs = {"prompt": case.prompt, "width": case.size[0], "height": case.size[1], "num_frames": case.frames}
        inputs["image"] = None if picture is None else Image.fromarray(picture)
        inputs["generator"] = torch.Generator().manual_seed(case.seed)
        for name, value in inputs.items():
            state.set(name, value)
        self._run(state, before_encoder.MiniMaxH3ResizeStep)

        with self.text_encoder(torch.float32):
            exact = self._read_prompt(state)
        with self.text_encoder(torch.bfloat16):
            usual = self._read_prompt(state)
            fed = usual if picture is None else self._read_prompt(state, exact["vision"])
        exact |= self._lay_out(state)
        exact["schedule"] = torch.stack([scheduler.sigmas for scheduler in self._schedulers(case.steps)])
        case.write(EXACT, "encode", as_arrays(exact))
        case.write(USUAL, "encode", as_arrays(fed))
        given = exact if picture is None else exact | {"picture": torch.tensor(picture)}
        return Encoded(case, state, given, usual["text"], self._tiles(state))

    def velocity(self, request: Encoded, step: int, text: Tensor | None = None, processor: Any = None) -> Rows:
        """Of the transformer that is held, at the request's rows after so many steps."""
        state, model = request.state, self.pipeline.transformer
        for block in model.transformer_blocks:
            own = block.attn._default_processor_cls()
            block.attn.set_processor(processor or (Processor(request.tiles) if request.tiles else own))
        layout = {name: state.get(name) for name in LAYOUT}
        given_rows = state.get("num_condition_video_rows")
        of_video, of_audio = (float(scheduler.timesteps[step]) for scheduler in self._schedulers(request.case.steps))
        timesteps, indices = before_denoise.MiniMaxH3SetTimestepsStep.build_row_timesteps(
            layout["video_indices"],
            layout["audio_indices"],
            given_rows,
            0,
            len(layout["text_indices"]),
            of_video,
            of_audio,
            max(of_video, self.pipeline.keyframe_noise_aug),
            1.0,
        )
        video, audio = (rows.to(self.device) for rows in request.rows(step))
        video, audio = model(
            hidden_states=(torch.cat([request.given["input_rows"], video]) if given_rows else video)[None],
            audio_hidden_states=audio[None],
            encoder_hidden_states=(request.given["text"] if text is None else text)[None],
            timestep=timesteps.to(self.device),
            timestep_indices=indices.to(self.device),
            return_dict=False,
            **layout,
        )
        return video[0, given_rows:].float().cpu(), audio[0].float().cpu()

    def advance(self, request: Encoded, step: int, velocity: Rows) -> Rows:
        parts = zip(self._schedulers(request.case.steps), velocity, request.rows(step), strict=True)
        video, audio = (each.step(v, each.timesteps[step], rows).prev_sample for each, v, rows in parts)
        return video, audio

    def _unpacked(self, request: Encoded) -> Any:
        """A state for the decoders, with the request's rows after its last step."""
        state = PipelineState(dict(request.state.values))
        video, audio = (rows.to(self.device) for rows in request.rows(request.case.steps))
        inputs = {"latents": video, "audio_latents": audio, "num_condition_video_rows": 0, "output_type": "pt"}
        for name, value in inputs.items():
            state.set(name, value)
        self._run(state, decoders.MiniMaxH3AfterDenoiseStep)
        return state

    def pictures(self, request: Encoded) -> Tensor:
        """From the VAE that is held: [frames, RGB, y, x] in [0, 1], at the case's stride."""
        state = self._unpacked(request)
        self._run(state, decoders.MiniMaxH3VideoDecodeStep)
        return torch.as_tensor(state.get("videos")[0, :: request.case.frame_stride])

    def frames(self, request: Encoded) -> Tensor:
        """The same in 8-bit YUV, as the engine's are."""
        return torch.stack([to_yuv(rgb).round().byte().cpu() for rgb in self.pictures(request)])

    def decode(self, request: Encoded) -> Array:
        """Writes both sources' results. Returns the middle picture, [y, x, RGB] in bytes."""
        with self.audio_vae():
            state = self._unpacked(request)
            self._run(state, decoders.MiniMaxH3AudioDecodeStep)
            sound = {"sound": state.get("audio")[0].clamp(-1, 1)}
        with self.vae(self.usual_decoder_type):
            request.case.write(USUAL, "decode", as_arrays(sound | {"frames": self.frames(request)}))
        with self.vae(torch.float32):
            pictures = self.pictures(request)
        frames = torch.stack([to_yuv(rgb).cpu() for rgb in pictures])
        request.case.write(EXACT, "decode", as_arrays(sound | {"frames": frames}))
        return (255 * pictures[len(pictures) // 2]).round().byte().permute(1, 2, 0).contiguous().cpu().numpy()

    def probe(self, request: Encoded, source: str, processor: Any = None) -> Tensors:
        """Writes the held transformer's velocities at the case's probes, and returns them."""
        results: Tensors = {}
        for step in request.case.probes:
            results |= named(step, self.velocity(request, step, processor=processor))
        request.case.write(source, "velocities", as_arrays(results))
        return results
