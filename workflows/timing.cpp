#include "workflows/timing.hpp"

#include <algorithm>

#include "base/interrupt.hpp"
#include "harness/replay/trial.hpp"

namespace gemmgate {
namespace {

// Long against the resolution of events, and short against drift.
constexpr double kSampleMicroseconds = 1000;
constexpr int kMostIterations = 50;
constexpr int kWarmUpRounds = 2;

}  // namespace

Timing timing_of(std::vector<double> samples) {
  std::ranges::sort(samples);
  const auto quantile = [&](double share) {
    const double place = share * (samples.size() - 1);
    return std::lerp(samples[std::floor(place)], samples[std::ceil(place)],
                     place - std::floor(place));
  };
  return {quantile(0.5), (quantile(0.75) - quantile(0.25)) / 2};
}

Timings time_contenders(const std::vector<Contender>& contenders, std::size_t reference,
                        std::int64_t m, int rounds) {
  const std::size_t count = contenders.size();
  std::vector<int> iterations(count, 1);
  const auto time = [&](std::size_t index) {
    throw_if_interrupted();
    const Shape stored = contenders[index].data->vector().operands.shape;
    return contenders[index].subject->time(*contenders[index].kernel, {m, stored.n, stored.k},
                                           index, iterations[index]);
  };
  for (std::size_t index = 0; index < count; ++index) {
    const auto& [subject, kernel, data] = contenders[index];
    const bool same_weights =
        index > 0 && contenders[index - 1].subject == subject && contenders[index - 1].data == data;
    if (!same_weights) subject->use_weights(data->vector().operands);
    subject->prepare_timing(CaseContext{*subject, *data, *kernel, {}, m}.plain_launch(), index);
    time(index);
    iterations[index] =
        std::clamp<double>(kSampleMicroseconds / std::max(time(index), 1.0), 1, kMostIterations);
  }

  std::vector<std::vector<double>> samples(count);
  std::vector<double> references;
  for (int round = -kWarmUpRounds; round < rounds; ++round) {
    const double reference_time = time(reference);
    if (round >= 0) references.push_back(reference_time);
    for (std::size_t step = 0; step < count; ++step) {
      const std::size_t index = (round + kWarmUpRounds + step) % count;
      const double microseconds = time(index);
      if (round >= 0) samples[index].push_back(microseconds);
    }
  }
  for (const Contender& contender : contenders) contender.subject->drop_timings();

  Timings timings;
  std::ranges::transform(samples, std::back_inserter(timings.contenders), timing_of);
  const int third = std::max(rounds / 3, 1);
  timings.drift = timing_of({references.end() - third, references.end()}).microseconds /
                      timing_of({references.begin(), references.begin() + third}).microseconds -
                  1;
  return timings;
}

std::string warning_about_times(const SubjectInfo& subject) {
  return strfmt("these are {} times: they say nothing about speed on a GPU",
                subject.on_cpu ? "CPU" : "emulator");
}

std::vector<Shape> default_timing_shapes(bool on_gpu) {
  if (on_gpu) return {{16, 17408, 5120}, {4096, 5120, 8704}};
  return {{16, 256, 1024}};
}

}  // namespace gemmgate
