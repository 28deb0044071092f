# The kernels: build/kernel-x86_64 and build/kernel-aarch64.

KERNELS :=
