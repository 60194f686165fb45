"""What a kind of target stands for when it is named alone."""

# By architecture, the best first.
CPU_LEVELS = {"x86_64": ("avx512", "avx2", "baseline"), "aarch64": ("neon",)}
# A cubin runs on later GPUs of its own generation.
GPU_ARCHITECTURES = {
    "cuda": ("sm_75", "sm_80", "sm_90", "sm_100", "sm_120"),
    "rocm": ("gfx90a", "gfx942", "gfx1100"),
}
