#!/usr/bin/env bash
# Usage: check_amd_code.sh PLUGIN OBJDUMP READELF
# Checks that every GEMM in a plug-in for AMD GPUs holds matrix instructions, and lists any that spill.
set -euo pipefail
export LC_ALL=C
plugin=$1 objdump=$2 readelf=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
touch "$scratch/code" "$scratch/notes"

# Each source file's code object is an ELF file within the plug-in, with AMD's HSA as its ABI.
# shellcheck disable=SC2013  # each line is one number
for offset in $(grep -obUaP '\x7fELF\x02\x01\x01\x40' "$plugin" | cut -d: -f1); do
  tail -c "+$((offset + 1))" "$plugin" >"$scratch/object"
  "$objdump" --disassemble --no-show-raw-insn "$scratch/object" >>"$scratch/code"
  "$readelf" --notes "$scratch/object" >>"$scratch/notes"
done

awk '/\.name:/ { name = $2 } /\.vgpr_spill_count:/ && $2 > 0 { print $2, "registers spill in", name }' \
  "$scratch/notes" | c++filt | sed 's/gemmgate::kernels:://g'

awk '
  /^[0-9a-f]+ <.*>:$/ { name = $2; if (name ~ /kernels4gemmI/) matrix[name] = 0 }
  $1 ~ /^v_(wmma|mfma)_f32_16x16x/ { if (name in matrix) ++matrix[name]; ++kinds[$1] }
  END {
    for (name in matrix) {
      ++kernels
      if (matrix[name] == 0) { print "no matrix instruction in", name; failed = 1 }
    }
    for (kind in kinds) {
      print kinds[kind], kind, "in", kernels + 0, "kernels"
      ++types[kind ~ /fp8/ ? "fp8" : kind ~ /bf16/ ? "bf16" : "f16"]
    }
    if (!types["f16"] || !types["bf16"] || (has_fp8 && !types["fp8"])) {
      print "the matrix instructions for one type are missing"
      failed = 1
    }
    exit failed
  }' has_fp8="$(grep -cE 'amdhsa.target:.*gfx(942|950|12)' "$scratch/notes")" "$scratch/code"
