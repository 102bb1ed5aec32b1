#include "harness/paths/model_layers.hpp"

#include <set>

namespace gemmgate {
namespace {

struct Model {
  std::int64_t hidden, qkv, attention, intermediate;
};

constexpr Model kModels[] = {
    {4096, 12288, 4096, 11008},    // Llama 2 7B
    {5120, 15360, 5120, 13824},    // Llama 2 13B
    {4096, 6144, 4096, 14336},     // Llama 3 8B, Mistral 7B
    {8192, 10240, 8192, 28672},    // Llama 3 70B
    {16384, 18432, 16384, 53248},  // Llama 3.1 405B
    {3584, 4608, 3584, 18944},     // Qwen2.5 7B
    {5120, 7168, 5120, 27648},     // Qwen2.5 32B
    {8192, 10240, 8192, 29568},    // Qwen2.5 72B
    {4096, 6144, 4096, 12288},     // Qwen3 8B
    {5120, 10240, 8192, 25600},    // Qwen3 32B
    {5376, 8192, 4096, 21504},     // Gemma 3 27B
    {2880, 5120, 4096, 2880},      // gpt-oss
    {7168, 1536, 16384, 18432},    // DeepSeek-V3: its dense layers
    {7168, 2112, 16384, 2048},     // and its experts
};

// The projections from DeepSeek-V3's latents.
constexpr Shape kOtherLayers[] = {{0, 24576, 1536}, {0, 32768, 512}};

}  // namespace

std::vector<Shape> popular_layers() {
  std::set<Shape> layers;
  for (const std::int64_t degree : {1, 2, 4, 8}) {
    for (const auto& [hidden, qkv, attention, intermediate] : kModels) {
      for (const std::int64_t n : {qkv, intermediate, 2 * intermediate})
        layers.insert({0, n / degree, hidden});
      for (const std::int64_t k : {attention, intermediate}) layers.insert({0, hidden, k / degree});
    }
    for (const Shape layer : kOtherLayers) layers.insert({0, layer.n / degree, layer.k});
  }
  return {layers.begin(), layers.end()};
}

}  // namespace gemmgate
