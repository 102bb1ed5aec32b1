#!/usr/bin/env bash
# Usage: gate_emulated_gpu.sh BUILD_FOLDER GPU TEST_KERNELS
# Builds the bundled kernels for one emulated GPU, and runs the smoke gate plain and sanitized.
set -euo pipefail
build=$1 gpu=$2 test_kernels=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cmake --build "$build" --target "kernels_$gpu" --parallel "$(nproc)"
GEMMGATE_EMULATED_GPU=$gpu "$test_kernels" '[cpu],[sanitize]'
"$build/bin/gemmgate" generate --suite smoke -o "$scratch/smoke.h5"
"$build/bin/gemmgate" gate "$scratch/smoke.h5" --arch "$gpu"
"$build/bin/gemmgate" gate "$scratch/smoke.h5" --arch "$gpu" --sanitize
