"""The source back end: it writes lowered IR as CUDA C++, HIP, OpenCL C or Metal."""
