"""A compiler for PTO, the tile-level MLIR dialect for Ascend NPU kernels."""
