// Stands for a library that another release's ops/build-nvidia-kernels made.

extern "C" int backlot_nvidia_version() { return 0; }
