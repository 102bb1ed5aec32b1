// Scales, zero points and offsets that come from the wrong block. Each side has a grid of blocks,
// with a row for so many of its rows, and a column for each group of k.
#include <numeric>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "harness/diagnosis/misreadings.hpp"
#include "harness/diagnosis/slips.hpp"

namespace gemmgate {
namespace {

using Index = std::int64_t;

struct Grid {
  Grid(const Evidence& evidence, Side side)
      : rows(side == Side::kA ? evidence.rows : evidence.operands().shape.n),
        depth(evidence.operands().shape.k),
        block_rows(evidence.operands().format(side).block_rows(rows)),
        group_size(evidence.operands().format(side).group_size(depth)),
        height(ceil_div(rows, block_rows)),
        width(ceil_div(depth, group_size)),
        by_group(evidence.operands().format(side).packing->scales_by_group) {}

  Index rows, depth, block_rows, group_size, height, width;
  bool by_group;

  /// Where a block lies in memory. One that is off the grid may still lie in the array.
  Index place(Index block_row, Index group) const {
    return by_group ? group * height + block_row : block_row * width + group;
  }
  /// Outside the array lies the guard, whose bytes are NaN, or -1 as an integer.
  Scaling read(const DecodedOperands& launch, Side side, Index at) const {
    if (at < 0 || at >= height * width) return {NAN, -1, NAN};
    return by_group ? launch.scaling(side, at % height * block_rows, at / height)
                    : launch.scaling(side, at / width * block_rows, at % width);
  }
};

// What a kernel reads with the wrong index.
struct BlockNumbers {
  std::string_view noun;
  std::vector<double Scaling::*> members;
  CauseId id = CauseId::kNone;  // for scales, the kind of mistake names the cause
};

std::vector<BlockNumbers> block_numbers_of(const Format& format) {
  std::vector<BlockNumbers> all;
  if (has_scales(format)) all.push_back({"scale", {&Scaling::scale}});
  if (format.has_zeros) {
    all.push_back({"zero point", {&Scaling::zero}, CauseId::kZeroPoint});
    all.push_back({"scale and zero point", {&Scaling::scale, &Scaling::zero}});
  }
  if (format.offset != nullptr) {
    all.push_back({"offset", {&Scaling::offset}, CauseId::kOffset});
    all.push_back({"scale and offset", {&Scaling::scale, &Scaling::offset}});
  }
  return all;
}

class WrongBlocks {
 public:
  WrongBlocks(const Evidence& evidence, Side side, BlockNumbers numbers, Hypotheses& hypotheses)
      : side_(side),
        grid_(evidence, side),
        words_(words_of(evidence.operands(), side)),
        numbers_(std::move(numbers)),
        what_(strfmt("the {} {}", words_.owner, numbers_.noun)),
        hypotheses_(hypotheses) {}

  void propose_rows() {
    const Grid grid = grid_;
    const Side side = side_;
    const CauseId id = side == Side::kA ? CauseId::kScaleRow : CauseId::kScaleColumn;
    const auto add_row = [&](const std::string& text, const auto& block_row, double searched) {
      add(
          {id, text},
          [=](const Sample& sample, Index k) {
            return grid.place(block_row(sample.row(side)), k / grid.group_size);
          },
          searched);
    };
    const bool spans_rows = grid.block_rows > 1;
    for (Index size = 1; spans_rows && size <= 512; size *= 2) {
      if (size == grid.block_rows) continue;
      add_row(
          strfmt("{} is indexed as if a block had {}, not {}", what_, counted(size, words_.row),
                 grid.block_rows),
          [=](Index row) { return row / size; }, 3);
    }
    if (grid.height > 1 && grid.rows % grid.block_rows != 0) {
      add_row(
          strfmt("the partial last block of {}s takes {} of the block before", words_.row, what_),
          [=](Index row) { return std::min(row / grid.block_rows, grid.height - 2); }, 0);
    }
    const std::string unit = strfmt("{}{}", words_.row, spans_rows ? " block" : "");
    const char letter = spans_rows ? 'b' : words_.letter;
    for (const Slip& slip : slips_of(letter, grid.height)) {
      add_row(
          strfmt("{} {} takes {} of {} {}", unit, letter, what_, unit, slip.text),
          [=](Index row) { return slip.index(row / grid.block_rows); }, 6);
    }
    add({id, strfmt("{} is indexed by the {}", what_, side == Side::kA ? "column" : "row")},
        [=](const Sample& sample, Index k) {
          const Index other = side == Side::kA ? sample.n : sample.m;
          return grid.place(other / grid.block_rows, k / grid.group_size);
        });
  }

  void propose_groups() {
    const Grid grid = grid_;
    const Side side = side_;
    const auto add_group = [&](const std::string& text, const auto& group, double searched,
                               Index step) {
      add(
          {CauseId::kScaleGroup, text},
          [=](const Sample& sample, Index k) {
            return grid.place(sample.row(side) / grid.block_rows, group(k));
          },
          searched, step);
    };
    // With one group, its index is right however it is worked out.
    if (grid.width == 1) return;
    if (grid.depth % grid.group_size != 0) {
      add_group(
          strfmt("the partial last group takes {} of the group before", what_),
          [=](Index k) { return std::min(k / grid.group_size, grid.width - 2); }, 0, 0);
    }
    for (Index size = 16; size <= 512 && size < grid.depth; size *= 2) {
      if (size == grid.group_size) continue;
      add_group(
          strfmt("{} is indexed as if a group had {} k, not {}", what_, size, grid.group_size),
          [=](Index k) { return k / size; }, 3, size);
    }
    for (const Slip& slip : slips_of('g', grid.width)) {
      add_group(
          strfmt("group g takes {} of group {}", what_, slip.text),
          [=](Index k) { return slip.index(k / grid.group_size); }, 5, 0);
    }
  }

  void propose_layouts() {
    const Grid grid = grid_;
    const Side side = side_;
    if (grid.height == 1 || grid.width == 1) return;
    const auto add_layout = [&](const Cause& cause, bool by_group, Index pitch, double searched) {
      add(
          cause,
          [=](const Sample& sample, Index k) {
            const Index block_row = sample.row(side) / grid.block_rows;
            const Index group = k / grid.group_size;
            return by_group ? group * pitch + block_row : block_row * pitch + group;
          },
          searched);
    };
    const auto layout = [&](bool by_group) {
      return by_group ? strfmt("[groups][{}s]", words_.row) : strfmt("[{}s][groups]", words_.row);
    };
    // Kernels that load scales in vectors want the rows of their array padded.
    for (const bool by_group : {!grid.by_group, grid.by_group}) {
      const Index length = by_group ? grid.height : grid.width;
      const bool transposed = by_group != grid.by_group;
      for (const Index pitch : {length, length - 1, round_up(length, 4), round_up(length, 16)}) {
        if (transposed) {
          add_layout({CauseId::kScaleTransposed, strfmt("{} is read from {}, not {}", what_,
                                                        layout(by_group), layout(!by_group))},
                     by_group, pitch, pitch == length ? 0 : 2);
        } else if (pitch != length) {
          add_layout({CauseId::kScaleStride,
                      strfmt("{} is read from {} with a stride of {}, not {}{}", what_,
                             layout(by_group), pitch, length,
                             pitch < length ? ", as when a partial block is not counted" : "")},
                     by_group, pitch, 2);
        }
      }
    }
    add({CauseId::kScalePerTensor, what_ + " of the first block is used for the whole tensor"},
        [](const Sample&, Index) -> Index { return 0; });
  }

 private:
  // `place` says where in the array the kernel reads for a k. It changes only at the ends of groups
  // and at multiples of `step`.
  template <class Place>
  void add(Cause cause, const Place& place, double searched = 0, Index step = 0) {
    if (numbers_.id != CauseId::kNone) cause.id = numbers_.id;
    const auto misread = [=, grid = grid_, members = numbers_.members](const Sample& sample,
                                                                       DecodedLine& line) {
      line.group_size = std::gcd(grid.group_size, step);
      line.groups.clear();
      for (Index k = 0; k < grid.depth; k += line.group_size) {
        const Scaling taken = grid.read(*sample.launch, line.side, place(sample, k));
        Scaling& group = line.groups.emplace_back(sample.line(line.side).group_at(k));
        for (const auto member : members) group.*member = taken.*member;
      }
    };
    hypotheses_.push_back({std::move(cause), misreading({side_}, misread), searched});
  }

  Side side_;
  Grid grid_;
  SideWords words_;
  BlockNumbers numbers_;
  std::string what_;
  Hypotheses& hypotheses_;
};

}  // namespace

void propose_blocks(const Evidence& evidence, Hypotheses& hypotheses) {
  for (const Side side : kSides) {
    const Format& format = evidence.operands().format(side);
    if (has_one_scale(format)) continue;
    for (const BlockNumbers& numbers : block_numbers_of(format)) {
      WrongBlocks blocks(evidence, side, numbers, hypotheses);
      blocks.propose_rows();
      blocks.propose_groups();
      blocks.propose_layouts();
    }
  }
}

}  // namespace gemmgate
