"""BACKLOT_<FLAG> in the environment, which `backlot serve` obeys. To pass one over is to verify another model."""

import os
from argparse import ArgumentError, ArgumentParser, Namespace

# The flags that are shared with `serve`. The parser leaves them None, so that it shows which were given.
FOLLOWED = ("model", "revision", "profile", "device", "group_size", "share_gpu", "kernels", "sparse_kernel")
YES, NO = ("1", "true", "yes", "on"), ("0", "false", "no", "off")

OWN_WEIGHTS = "only a checkpoint's own weights and FastH3's adapter can be verified; unset it to verify those"
ONLY_BF16 = "bf16 is judged, and --modes measures the other precisions beside it; unset it"
# For each of the others that changes what is served: the values that do not, and what to do about any other.
NOT_FOLLOWED = {
    "config": ((), "that file is not read; unset it, and pass its model and revision as flags"),
    "transformer": ((), OWN_WEIGHTS),
    "adapter": ((), OWN_WEIGHTS),
    "adapter_strength": (("1",), OWN_WEIGHTS),
    "adapter_alpha": ((), OWN_WEIGHTS),
    "synthetic_weights": (NO, OWN_WEIGHTS),
    "backend": (("h3",), OWN_WEIGHTS),
    "precision": (("auto", "bf16"), ONLY_BF16),
    "attention_precision": (("auto",), ONLY_BF16),
    "decoder_precision": (("auto",), ONLY_BF16),
}


def variable(name: str) -> tuple[str, str]:
    """Its name and its value. Empty is as good as unset."""
    full_name = f"BACKLOT_{name.upper()}"
    return full_name, os.environ.get(full_name, "")


def follow_variables(parser: ArgumentParser, wishes: Namespace) -> None:
    """Fills in what the command line left out."""
    for name, (harmless, remedy) in NOT_FOLLOWED.items():
        source, value = variable(name)
        if value and value.lower() not in harmless:
            parser.error(f"{source}={value} cannot be followed: {remedy}")

    parser.exit_on_error = False
    for name in FOLLOWED:
        source, value = variable(name)
        if value and getattr(wishes, name) is None:
            try:
                parser.parse_args([f"--engine={wishes.engine}", f"--{name.replace('_', '-')}={value}"], wishes)
            except ArgumentError as error:
                parser.error(f"{source}: {error.message}")
