// The words of a kernel's output, together with the type that gives them their values.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <type_traits>
#include <vector>

#include "vectors/number.hpp"

namespace gemmgate {

/// Words that lie elsewhere, at an address that suits their size. Like a span, it is cheap to copy,
/// and `Byte` says whether the words can be changed through it.
template <class Byte>
class BasicOutputView {
 public:
  BasicOutputView() = default;
  BasicOutputView(const NumberType& type, std::span<Byte> bytes)
      : type_(&type), data_(bytes.data()), size_(bytes.size() / type.bytes()) {}
  template <class Other>
    requires std::convertible_to<Other*, Byte*>
  BasicOutputView(BasicOutputView<Other> other)  // NOLINT(*-explicit-*): as a span converts
      : BasicOutputView(other.type(), other.bytes()) {}

  const NumberType& type() const { return *type_; }
  std::int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::span<Byte> bytes() const {
    return {data_, static_cast<std::size_t>(size_ * type_->bytes())};
  }

  /// Calls `function` with a pointer to the words, as integers of their own size. A loop inside it
  /// is compiled for each size, and so can be vectorized.
  template <class Function>
  auto visit(Function function) const {
    return type_->bits == 16 ? function(data<std::uint16_t>()) : function(data<std::uint32_t>());
  }
  /// `Word` has the size of the type.
  template <class Word>
  auto* data() const {
    return reinterpret_cast<std::conditional_t<std::is_const_v<Byte>, const Word, Word>*>(data_);
  }

  std::uint32_t word(std::int64_t i) const {
    return visit([=](const auto* words) -> std::uint32_t { return words[i]; });
  }
  float value(std::int64_t i) const { return decode(*type_, word(i)); }
  void set_word(std::int64_t i, std::uint32_t word) const {
    visit([=](auto* words) { words[i] = word; });
  }
  void fill(std::uint32_t word) const {
    visit([&](auto* words) { std::fill_n(words, size_, word); });
  }

  BasicOutputView subspan(std::int64_t first, std::int64_t count) const {
    return {*type_, bytes().subspan(first * type_->bytes(), count * type_->bytes())};
  }

 private:
  const NumberType* type_ = &kBf16;
  Byte* data_ = nullptr;
  std::int64_t size_ = 0;
};

using OutputView = BasicOutputView<const std::uint8_t>;
using MutableOutputView = BasicOutputView<std::uint8_t>;

/// Owns its words.
class OutputWords {
 public:
  OutputWords() = default;
  /// They are all +0.
  OutputWords(const NumberType& type, std::int64_t count)
      : type_(&type), bytes_(count * type.bytes()) {}
  explicit OutputWords(OutputView words)
      : type_(&words.type()), bytes_(words.bytes().begin(), words.bytes().end()) {}

  OutputView view() const { return {*type_, bytes_}; }
  MutableOutputView view() { return {*type_, bytes_}; }
  operator OutputView() const { return view(); }  // NOLINT(*-explicit-*): as a vector converts

  bool operator==(const OutputWords&) const = default;

 private:
  const NumberType* type_ = &kBf16;
  std::vector<std::uint8_t> bytes_;
};

/// Rounds each value to nearest even, in one step.
inline OutputWords round_to_words(const NumberType& type, std::span<const double> values) {
  OutputWords words(type, std::ssize(values));
  const MutableOutputView view = words.view();
  for (std::int64_t i = 0; i < view.size(); ++i) view.set_word(i, encode(type, values[i]));
  return words;
}

/// How many steps of `type` lie between two of its words. +0 and -0 are the same.
inline std::int64_t ulps_between(const NumberType& type, std::uint32_t left, std::uint32_t right) {
  const auto ordered = [sign = type.sign_bit()](std::uint32_t word) {
    const std::int64_t magnitude = word & (sign - 1);
    return (word & sign) != 0 ? -magnitude : magnitude;
  };
  return std::abs(ordered(left) - ordered(right));
}

/// Whether an output has the 8 bits of exponent that bf16 and f32 share.
inline bool has_range_of_bf16(const NumberType& output) { return output.largest >= kBf16.largest; }

/// Whether an output is too narrow for a sum in f32, so that a kernel has to round to it.
inline bool is_narrower_than_sum(const NumberType& output) {
  return output.precision() < kF32.precision();
}

}  // namespace gemmgate
