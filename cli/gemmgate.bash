# shellcheck shell=bash
# bash-completion loads this file when `gemmgate` is first completed.
eval "$(gemmgate completion bash)"
