"""Trains the video decoder to draw the designed latents, and the encoder to read a keyframe."""

import math
from typing import Any

import latents
import torch
from diffusers import AutoencoderKLMiniMaxH3
from fit import attend, fit
from latents import CELL, CELL_FRAMES, VIDEO_CHANNELS
from sequences import ABSENT
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize
from world import FPS, WIDTH, Balls, constant

DECODER_STEPS, ENCODER_STEPS = 2500, 1500
TILE, TILE_FRAMES = 256, 7  # What H3 decodes at a time, in pixels and latent frames.
SIDE = TILE // CELL


def untrained() -> Any:
    vae = AutoencoderKLMiniMaxH3(
        block_out_channels=(4, 8, 16, 24, 32, 32),
        layers_per_block=1,
        norm_num_groups=1,
        decoder_num_layers=3,
        decoder_num_attention_heads=4,
        decoder_attention_head_dim=40,
        decoder_ffn_mult=2,
    )
    with torch.no_grad():
        for mixer in (vae.quant_conv, vae.post_quant_conv):
            mixer.weight.zero_()[:VIDEO_CHANNELS, :VIDEO_CHANNELS, 0, 0, 0] = torch.eye(VIDEO_CHANNELS)
            mixer.bias.zero_()
        vae.quant_conv.bias[vae.config.latent_channels :] = -30  # The log variance: a keyframe gets no noise.
        vae.decoder.register_tokens.normal_()
        vae.decoder.proj_out.weight.zero_()
        for block in vae.decoder.transformer_blocks:
            block.scale1.fill_(0.5)
            block.scale2.fill_(1)
    return vae


def tile_corner(second: Tensor) -> Tensor:
    """[..., 2]: the top left corner of the canvas's first or second tile."""
    return second * constant(WIDTH - TILE, 0)


def decode_tokens(decoder: Any, values: Tensor, places: Tensor, log_counts: Tensor) -> Tensor:
    """The decoder, on a sample of a tile's tokens. `places` are their frames, lines and columns."""
    x = functional.linear(values, decoder.proj_in.weight[:, : values.shape[-1]], decoder.proj_in.bias).float()
    extra = functional.pad(decoder.register_tokens, (0, 0, 0, 1)).expand(len(x), -1, -1)
    x = torch.cat([x, extra], 1)
    coordinates = 2 * (places + 0.5) / constant(TILE_FRAMES, SIDE, SIDE) - 1
    angles = (2 * math.pi * coordinates[..., None] * decoder.rope.inv_freq).flatten(2)
    angles, log_counts = (
        functional.pad(angles, (0, 0, 0, extra.shape[1])),
        functional.pad(log_counts, (0, extra.shape[1])),
    )
    for block in decoder.transformer_blocks:
        x = x + block.scale1 * attend(block.attn, block.norm1(x), angles, log_counts)
        x = x + block.scale2 * block.ff(block.norm2(x))
    pixels: Tensor = decoder.proj_out(decoder.norm_out(x[:, : values.shape[1]]))
    return torch.unflatten(pixels, -1, (3, CELL_FRAMES, CELL, CELL)).transpose(2, 3)


def decoder_loss(decoder: Any, tiles: int = 24, anywhere: int = 16, near: int = 43) -> Tensor:
    """Most tokens are taken from near the ball. Only the others are attended to, since only they are a fair sample."""
    balls, corner = Balls.random(tiles), tile_corner(torch.randint(2, (tiles, 1, 1)))
    frame = torch.randint(TILE_FRAMES, (tiles, anywhere + near))
    seconds = latents.first_frame(frame) / FPS
    around = balls.centre(seconds + 1.5 / FPS) - corner + 24 * torch.randn(tiles, anywhere + near, 2)
    cell = (around / CELL).long().clamp(0, SIDE - 1)
    cell[:, :anywhere] = torch.randint(SIDE, (tiles, anywhere, 2))
    log_counts = torch.full(frame.shape, ABSENT)
    log_counts[:, :anywhere].fill_(math.log(TILE_FRAMES * SIDE * SIDE / anywhere))

    # The transformer's latents are not exact.
    values = latents.video(balls, seconds, corner + (cell + 0.5) * CELL)
    values = values + 0.06 * torch.rand(tiles, 1, 1) * torch.randn_like(values)
    values[..., :7] *= 1 + 0.15 * torch.randn(tiles, 1, 7)

    # Of every fifth latent frame only the last picture is kept, so all four show its one moment.
    moments = seconds[..., None] + (frame % 5 > 0)[..., None] * torch.arange(CELL_FRAMES) / FPS
    x, y = ((corner + cell * CELL)[..., None] + torch.arange(CELL) + 0.5).repeat_interleave(CELL_FRAMES, 1).unbind(2)
    wanted = latents.normalised(balls.paint(moments.flatten(1), x, y))
    with torch.autocast(values.device.type, torch.bfloat16):
        drawn = decode_tokens(decoder, values, torch.cat([frame[..., None], cell.flip(-1)], -1), log_counts)
    return functional.smooth_l1_loss(drawn.float().flatten(1, 2), wanted, beta=0.3)


def encode_picture(encoder: Any, pictures: Tensor) -> Tensor:
    """The encoder on single frames [batch, 3, y, x], for which each causal convolution is its last slice in time."""

    def conv(layer: Any, x: Tensor) -> Tensor:
        padded = functional.pad(x, [layer.spatial_padding] * 4, "reflect") if layer.spatial_padding else x
        return functional.conv2d(padded, layer.weight[:, :, -1], layer.bias, layer.stride[-1])

    def activated(norm: Any, x: Tensor) -> Tensor:
        return functional.silu(functional.group_norm(x, norm.num_groups, norm.weight, norm.bias, norm.eps))

    x = conv(encoder.conv_in, pictures)
    for level in encoder.down_blocks:
        for block in level.resnets:
            change = conv(block.conv2, activated(block.norm2, conv(block.conv1, activated(block.norm1, x))))
            x = change + (conv(block.conv_shortcut, x) if block.conv_shortcut else x)
        for halving in level.downsamplers or []:
            x = conv(halving.conv, functional.pad(x, (0, 1, 0, 1), "reflect"))
    return conv(encoder.conv_out, activated(encoder.norm_out, x))


def encoder_loss(encoder: Any, tiles: int = 8) -> Tensor:
    balls, seconds = Balls.random(tiles), torch.zeros(tiles, 1)
    corner = tile_corner(balls.centre(seconds)[..., :1] > WIDTH / 2)
    corner[:2] = tile_corner(torch.randint(2, (2, 1, 1)))  # Most tiles hold the ball, but not all.
    x, y = (corner[..., None] + torch.arange(TILE) + 0.5).unbind(2)
    # Its usual input is a decoded frame, which is softer than the world, and not quite clean.
    pictures = balls.paint(seconds, x, y, softness=2 + 6 * torch.rand(tiles, 1, 1, 1))[:, 0]
    blotches = functional.interpolate(torch.randn(tiles, 3, SIDE, SIDE), scale_factor=CELL)
    pictures = pictures * (1 + 0.1 * torch.randn(tiles, 1, 1, 1)) + 0.015 * torch.rand(tiles, 1, 1, 1) * blotches

    cells = corner + (torch.cartesian_prod(torch.arange(SIDE), torch.arange(SIDE)).flip(-1) + 0.5) * CELL
    wanted = latents.keyframe(balls, seconds.expand(-1, SIDE * SIDE), cells)
    read = encode_picture(encoder, latents.normalised(pictures))[:, :VIDEO_CHANNELS].flatten(2).mT
    return 10 * functional.mse_loss(read, wanted)


class LastSlice(nn.Module):
    """Holds a causal convolution's weight as the matrix that a single frame meets, since Muon wants matrices."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, matrix: Tensor) -> Tensor:
        return functional.pad(matrix.view(len(matrix), -1, 1, self.size, self.size), (0, 0, 0, 0, self.size - 1, 0))

    def right_inverse(self, weight: Tensor) -> Tensor:
        return weight[:, :, -1].flatten(1).contiguous()


def train_encoder(encoder: Any, steps: int) -> None:
    convolutions = [layer for layer in encoder.down_blocks.modules() if isinstance(layer, nn.Conv3d)]
    for layer in convolutions:
        parametrize.register_parametrization(layer, "weight", LastSlice(layer.kernel_size[0]))
    fit("keyframe encoder", encoder, lambda _: {"loss": encoder_loss(encoder)}, steps, rate=8e-3)
    for layer in convolutions:
        parametrize.remove_parametrizations(layer, "weight")


def train(effort: float) -> Any:
    vae = untrained()
    train_encoder(vae.encoder, round(effort * ENCODER_STEPS))
    steps = round(effort * DECODER_STEPS)
    fit("video decoder", vae.decoder, lambda _: {"loss": decoder_loss(vae.decoder)}, steps, rate=4e-3)
    return vae
