"""diffusers' side of test_widths.py: the result in float32, and a yardstick for each precision."""

import eight_bits
import numpy as np
import torch
import wide_checkpoint
from programs import RANK
from verify.attention import Processor
from verify.case import EXACT, USUAL
from verify.engine import Engine
from verify.progress import say
from verify.reference import Reference, as_arrays, named

PRODUCTS = {"fp8": eight_bits.in_fp8, "int8": eight_bits.turned_int8}


def encoded(reference, clip, case):
    """Random weights make nothing of noise, so the noise is every step's input, and the decoder's."""
    picture = np.random.default_rng(0).integers(256, size=(*case.size[::-1], 3), dtype=np.uint8)
    request = reference.encode(case, picture if clip.first_frame else None)
    for step in (*case.probes, case.steps):
        request.given |= named(step, request.rows(0))
    request.save()
    return request


def run_transformer(reference, requests, modes):
    # With a few layers there is room for all, and the imitations need the weights in place.
    with reference.transformer(torch.float32, rows=0):
        for request in requests:
            reference.probe(request, EXACT)
    say("the yardsticks")
    with reference.transformer(torch.bfloat16, rows=0) as model:
        for request in requests:
            reference.probe(request, USUAL)
            for name in modes & PRODUCTS.keys():
                with eight_bits.products(model.transformer_blocks, PRODUCTS[name]):
                    reference.probe(request, f"imitated-{name}")
            if "int8_attention" in modes:
                processor = Processor(request.tiles, eight_bits.attention_operands)
                reference.probe(request, "imitated-int8_attention", processor)


def run_decoder(reference, request):
    say("the decoders")
    reference.decode(request)
    with reference.vae(reference.usual_decoder_type) as vae:  # noqa: SIM117
        with eight_bits.products(vae.decoder.transformer_blocks, eight_bits.turned_int8):
            request.case.write("imitated-int8", "decode", as_arrays({"frames": reference.frames(request)}))


def run(root, widths, device, models, modes):
    """`models` has for each checkpoint its case for each clip, and the clips that are decoded."""
    say("making the checkpoints")
    wide_checkpoint.make(root, widths, device)
    for model, (cases, decoded) in models.items():
        say(f"diffusers on {model}")
        with Engine(RANK) as engine:
            reference = Reference(engine.plan({"model": str(root / model), "device": device}))
        requests = {clip: encoded(reference, clip, case) for clip, case in cases.items()}
        run_transformer(reference, requests.values(), modes)
        for clip in decoded:
            run_decoder(reference, requests[clip])
