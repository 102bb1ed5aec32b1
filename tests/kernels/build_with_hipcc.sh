#!/usr/bin/env bash
# Usage: build_with_hipcc.sh GEMMGATE HIPCC GPU OBJDUMP READELF
# Builds all of kernels/ with ROCm's compiler for one GPU, which need not be there.
set -euo pipefail
gemmgate=$1 gpu=$3 objdump=$4 readelf=$5
export GEMMGATE_HIPCC=$2
if [[ ! -x $GEMMGATE_HIPCC ]]; then
  echo "skipped: CMake found no hipcc with HIP 6 or newer; -DGEMMGATE_HIPCC=PATH names one"
  exit 77
fi
if ! "$GEMMGATE_HIPCC" '-###' -c -x hip /dev/null --offload-arch="$gpu" 2>/dev/null; then
  echo "skipped: $GEMMGATE_HIPCC does not know $gpu"
  exit 77
fi
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

build() {
  "$gemmgate" build --backend hip --arch "$gpu" "$@" -- -I "$root" \
    -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Werror
}
build "$root"/kernels/*.hip -o "$scratch/bundled.so"
build "$root/kernels/faults/faults.hip" -o "$scratch/faults.so"
build "$root/emulator/silicon/probes.hip" --executable -o "$scratch/probes"
build "$root/benchmarks/lds_epilogue.hip" --executable -o "$scratch/lds-epilogue"
"$root/tests/kernels/check_amd_code.sh" "$scratch/bundled.so" "$objdump" "$readelf"
