#!/bin/sh
# Compiles the test kernels to the images that the suite embeds.
# Usage: build.sh DPCPP_PREFIX [OUTPUT_FOLDER]
set -eu
tools=$(realpath "${1:?usage: build.sh DPCPP_PREFIX [OUTPUT_FOLDER]}/bin/compiler")
out=$(realpath "${2:-$(dirname "$0")/built}")
cd "$(dirname "$0")"
flags="-include prelude.h -O1 -fno-unroll-loops -fno-ident -Wall -Werror"

for name in main small caller callee globals constants; do
  # Program-scope variables need OpenCL C 2.0. The rest stay at 1.2, which every driver has.
  if [ $name = globals ]; then standard=CL2.0; else standard=CL1.2; fi
  "$tools/clang" --target=spir64 -x cl -cl-std=$standard $flags -emit-llvm -c $name.cl -o "$out/$name.bc"
  "$tools/llvm-spirv" --spirv-max-version=1.2 "$out/$name.bc" -o "$out/$name.spv"
  rm "$out/$name.bc"
done

for name in main small caller callee globals; do
  "$tools/clang" --target=nvptx64-nvidia-cuda -march=sm_50 --cuda-feature=+ptx63 -x c $flags -S $name.cl -o "$out/$name.ptx"
done

# Real AMD code objects, bundled. Each also carries the PTX, which the HIP test drivers run in its place.
for name in main small globals; do
  targets=host-x86_64-unknown-linux-gnu inputs=--input=/dev/null
  for gfx in gfx90a gfx1100; do
    object="$out/$name.$gfx"
    "$tools/clang" --target=amdgcn-amd-amdhsa -mcpu=$gfx -nogpulib -fvisibility=default -mcode-object-version=5 -x c $flags -c $name.cl -o "$object.o"
    "$tools/ld.lld" -shared "$object.o" -o "$object"
    "$tools/llvm-objcopy" --strip-all --add-section .urox.ptx="$out/$name.ptx" "$object"
    targets="$targets,hipv4-amdgcn-amd-amdhsa--$gfx" inputs="$inputs --input=$object"
  done
  "$tools/clang-offload-bundler" --type=o --compress --targets=$targets $inputs --output="$out/$name.hipfb"
  rm "$out/$name".gfx*
done
