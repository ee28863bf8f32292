"""Compiles cuDNN's block-sparse attention for one architecture, without a GPU, into ARCH.o and ARCH.h.

usage: CUTE_DSL_ARCH=sm_90a|sm_100a export.py FOLDER

The DSL reads that variable when it is imported. The package's own wrappers need a GPU, so this makes each kernel as
they do in cudnn/block_sparse_attention/_interface.py: for bf16, heads of 128, and uneven tiles and lists.
"""

import os
import sys
from typing import Any

from cudnn.block_sparse_attention.csrc.fwd.sm90_blk64.bsa_fwd_sm90 import BlockSparseAttnForwardSm90Blk64
from cudnn.block_sparse_attention.csrc.fwd.sm100_blk64.bsa_fwd_sm100 import BlockSparseAttnForwardSm100Blk64
from cutlass import BFloat16, Float32, Int32, cute

HEAD_SIZE = 128


def array(element: Any, axes: str, alignment: int = 16) -> Any:
    """An argument whose extents and strides come with each call, but for the stride of 1 on the axis marked with *."""
    extents = tuple(cute.sym_int32() for _ in axes.split())
    strides = tuple(1 if axis.endswith("*") else cute.sym_int64() for axis in axes.split())
    return cute.runtime.make_fake_tensor(element, extents, strides, assumed_align=alignment)


def hopper() -> tuple[Any, dict[str, Any]]:
    kernel = BlockSparseAttnForwardSm90Blk64(head_dim=HEAD_SIZE, value_dim=HEAD_SIZE, has_block_sizes=True)
    return kernel, {
        "mQ": array(BFloat16, "slot channel* head batch", 128),
        "mK": array(BFloat16, "slot channel* head batch", 128),
        "mV": array(BFloat16, "channel* slot head batch", 128),
        "mO": array(BFloat16, "slot channel* head batch", 128),
        "mLSE": array(Float32, "slot* head batch", 4),
        "blocksparse_indices_q2k": array(Int32, "entry* tile head batch", 4),
        "blocksparse_num_blocks_q2k": array(Int32, "tile* head batch", 4),
        "blocksparse_varblk": array(Int32, "tile* head batch", 4),
        "blocksparse_split_offsets": None,
        "blocksparse_tile_order": None,
        "softmax_scale": Float32(1),
    }


def blackwell() -> tuple[Any, dict[str, Any]]:
    kernel = BlockSparseAttnForwardSm100Blk64(
        HEAD_SIZE, has_block_sizes=True, is_persistent=True, use_clc_scheduler=True, short_tile_opt=True
    )
    return kernel, {
        "mQ": array(BFloat16, "batch head slot channel*"),
        "mK": array(BFloat16, "batch head slot channel*"),
        "mV": array(BFloat16, "batch head slot channel*"),
        "mO": array(BFloat16, "batch head slot channel*"),
        "mLSE": array(Float32, "batch head slot*", 4),
        "mQScale": None,
        "mKScale": None,
        "mVScale": None,
        "softmax_scale": Float32(1),
        "mBlockIndex": array(Int32, "batch head tile entry*"),
        "mBlockSizes": array(Int32, "tile*"),
        "block_sparse_num": Int32(0),
        "mBlockNums": array(Int32, "batch head tile*"),
        "mSplitOffsets": None,
    }


def main(folder: str) -> None:
    architecture = os.environ["CUTE_DSL_ARCH"]
    kernel, arguments = {"sm_90a": hopper, "sm_100a": blackwell}[architecture]()
    stream = cute.runtime.make_fake_stream()
    compiled = cute.compile(kernel, *arguments.values(), stream, options=f"--gpu-arch {architecture}")
    compiled.export_to_c(folder, architecture)


if __name__ == "__main__":
    main(*sys.argv[1:])
