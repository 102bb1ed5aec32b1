// Each lane stores its fragments in its slot, and the runtime multiplies when all have done so. The
// lane maps are in emulator/runtime/lane_maps.cpp.
#include "emulator/lower/matrix.hpp"

#include <bit>
#include <cstddef>

namespace hipemu::lower {
namespace {

using enum Element;

constexpr unsigned bit(Family family) { return 1U << static_cast<unsigned>(family); }
constexpr unsigned kCdna2Only = bit(Family::kCdna2), kFromCdna4 = bit(Family::kCdna4),
                   kFromCdna3 = bit(Family::kCdna3) | kFromCdna4, kCdna = kCdna2Only | kFromCdna3,
                   kFromRdna4 = bit(Family::kRdna4), kRdna = bit(Family::kRdna3) | kFromRdna4;

// What an intrinsic takes.
enum Operands {
  kMfma,        // A, B, C, cbsz, abid, blgp
  kScaledMfma,  // A, B, C, A's format, B's format, then for each: which byte, and the scales
  kWmma,        // A, B, C, and for 16-bit sums which half of a register they are in
  kIntegerWmma  // A is signed, A, B is signed, B, C, clamp
};

struct Row {
  StringLiteral name;
  unsigned families;
  Operands operands;
  MatrixOp operation;  // Size, depth, blocks, and the types of A, B and D.
};

// On CDNA3, fp8 and bf8 are the fnuz formats.
constexpr Row kRows[] = {
    {"mfma.f32.32x32x1f32", kCdna, kMfma, {32, 1, 2, kF32, kF32, kF32}},
    {"mfma.f32.16x16x1f32", kCdna, kMfma, {16, 1, 4, kF32, kF32, kF32}},
    {"mfma.f32.4x4x1f32", kCdna, kMfma, {4, 1, 16, kF32, kF32, kF32}},
    {"mfma.f32.32x32x2f32", kCdna, kMfma, {32, 2, 1, kF32, kF32, kF32}},
    {"mfma.f32.16x16x4f32", kCdna, kMfma, {16, 4, 1, kF32, kF32, kF32}},
    {"mfma.f32.32x32x4f16", kCdna, kMfma, {32, 4, 2, kF16, kF16, kF32}},
    {"mfma.f32.16x16x4f16", kCdna, kMfma, {16, 4, 4, kF16, kF16, kF32}},
    {"mfma.f32.4x4x4f16", kCdna, kMfma, {4, 4, 16, kF16, kF16, kF32}},
    {"mfma.f32.32x32x8f16", kCdna, kMfma, {32, 8, 1, kF16, kF16, kF32}},
    {"mfma.f32.16x16x16f16", kCdna, kMfma, {16, 16, 1, kF16, kF16, kF32}},
    {"mfma.f32.32x32x16.f16", kFromCdna4, kMfma, {32, 16, 1, kF16, kF16, kF32}},
    {"mfma.f32.16x16x32.f16", kFromCdna4, kMfma, {16, 32, 1, kF16, kF16, kF32}},
    {"mfma.f32.32x32x2bf16", kCdna2Only, kMfma, {32, 2, 2, kBf16, kBf16, kF32}},
    {"mfma.f32.16x16x2bf16", kCdna2Only, kMfma, {16, 2, 4, kBf16, kBf16, kF32}},
    {"mfma.f32.4x4x2bf16", kCdna2Only, kMfma, {4, 2, 16, kBf16, kBf16, kF32}},
    {"mfma.f32.32x32x4bf16", kCdna2Only, kMfma, {32, 4, 1, kBf16, kBf16, kF32}},
    {"mfma.f32.16x16x8bf16", kCdna2Only, kMfma, {16, 8, 1, kBf16, kBf16, kF32}},
    {"mfma.f32.32x32x4bf16.1k", kCdna, kMfma, {32, 4, 2, kBf16, kBf16, kF32}},
    {"mfma.f32.16x16x4bf16.1k", kCdna, kMfma, {16, 4, 4, kBf16, kBf16, kF32}},
    {"mfma.f32.4x4x4bf16.1k", kCdna, kMfma, {4, 4, 16, kBf16, kBf16, kF32}},
    {"mfma.f32.32x32x8bf16.1k", kCdna, kMfma, {32, 8, 1, kBf16, kBf16, kF32}},
    {"mfma.f32.16x16x16bf16.1k", kCdna, kMfma, {16, 16, 1, kBf16, kBf16, kF32}},
    {"mfma.f32.32x32x16.bf16", kFromCdna4, kMfma, {32, 16, 1, kBf16, kBf16, kF32}},
    {"mfma.f32.16x16x32.bf16", kFromCdna4, kMfma, {16, 32, 1, kBf16, kBf16, kF32}},
    {"mfma.f32.32x32x16.fp8.fp8", kFromCdna3, kMfma, {32, 16, 1, kFp8, kFp8, kF32}},
    {"mfma.f32.32x32x16.fp8.bf8", kFromCdna3, kMfma, {32, 16, 1, kFp8, kBf8, kF32}},
    {"mfma.f32.32x32x16.bf8.fp8", kFromCdna3, kMfma, {32, 16, 1, kBf8, kFp8, kF32}},
    {"mfma.f32.32x32x16.bf8.bf8", kFromCdna3, kMfma, {32, 16, 1, kBf8, kBf8, kF32}},
    {"mfma.f32.16x16x32.fp8.fp8", kFromCdna3, kMfma, {16, 32, 1, kFp8, kFp8, kF32}},
    {"mfma.f32.16x16x32.fp8.bf8", kFromCdna3, kMfma, {16, 32, 1, kFp8, kBf8, kF32}},
    {"mfma.f32.16x16x32.bf8.fp8", kFromCdna3, kMfma, {16, 32, 1, kBf8, kFp8, kF32}},
    {"mfma.f32.16x16x32.bf8.bf8", kFromCdna3, kMfma, {16, 32, 1, kBf8, kBf8, kF32}},
    {"mfma.i32.32x32x4i8", kCdna, kMfma, {32, 4, 2, kI8, kI8, kI32}},
    {"mfma.i32.16x16x4i8", kCdna, kMfma, {16, 4, 4, kI8, kI8, kI32}},
    {"mfma.i32.4x4x4i8", kCdna, kMfma, {4, 4, 16, kI8, kI8, kI32}},
    {"mfma.i32.32x32x8i8", kCdna2Only, kMfma, {32, 8, 1, kI8, kI8, kI32}},
    {"mfma.i32.16x16x16i8", kCdna2Only, kMfma, {16, 16, 1, kI8, kI8, kI32}},
    {"mfma.i32.32x32x16.i8", kFromCdna3, kMfma, {32, 16, 1, kI8, kI8, kI32}},
    {"mfma.i32.16x16x32.i8", kFromCdna3, kMfma, {16, 32, 1, kI8, kI8, kI32}},
    {"mfma.i32.32x32x32.i8", kFromCdna4, kMfma, {32, 32, 1, kI8, kI8, kI32}},
    {"mfma.i32.16x16x64.i8", kFromCdna4, kMfma, {16, 64, 1, kI8, kI8, kI32}},
    {"mfma.scale.f32.32x32x64.f8f6f4", kFromCdna4, kScaledMfma, {32, 64, 1, kFp8, kFp8, kF32}},
    {"mfma.scale.f32.16x16x128.f8f6f4", kFromCdna4, kScaledMfma, {16, 128, 1, kFp8, kFp8, kF32}},
    {"wmma.f32.16x16x16.f16", kRdna, kWmma, {16, 16, 1, kF16, kF16, kF32}},
    {"wmma.f32.16x16x16.bf16", kRdna, kWmma, {16, 16, 1, kBf16, kBf16, kF32}},
    {"wmma.f16.16x16x16.f16", kRdna, kWmma, {16, 16, 1, kF16, kF16, kF16}},
    {"wmma.bf16.16x16x16.bf16", kRdna, kWmma, {16, 16, 1, kBf16, kBf16, kBf16}},
    {"wmma.f16.16x16x16.f16.tied", kRdna, kWmma, {16, 16, 1, kF16, kF16, kF16}},
    {"wmma.bf16.16x16x16.bf16.tied", kRdna, kWmma, {16, 16, 1, kBf16, kBf16, kBf16}},
    {"wmma.f32.16x16x16.fp8.fp8", kFromRdna4, kWmma, {16, 16, 1, kFp8, kFp8, kF32}},
    {"wmma.f32.16x16x16.fp8.bf8", kFromRdna4, kWmma, {16, 16, 1, kFp8, kBf8, kF32}},
    {"wmma.f32.16x16x16.bf8.fp8", kFromRdna4, kWmma, {16, 16, 1, kBf8, kFp8, kF32}},
    {"wmma.f32.16x16x16.bf8.bf8", kFromRdna4, kWmma, {16, 16, 1, kBf8, kBf8, kF32}},
    {"wmma.i32.16x16x16.iu8", kRdna, kIntegerWmma, {16, 16, 1, kI8, kI8, kI32}},
    {"wmma.i32.16x16x16.iu4", kRdna, kIntegerWmma, {16, 16, 1, kI4, kI4, kI32}},
    {"wmma.i32.16x16x32.iu4", kFromRdna4, kIntegerWmma, {16, 32, 1, kI4, kI4, kI32}},
};

struct Instance {
  MatrixOp operation;
  Value *left, *right, *sums;
  Value *left_scale = nullptr, *right_scale = nullptr;
};

Instance instance_of(const Row& row, const Options& options, Value* left, Value* right,
                     Value* sums) {
  if ((row.families & bit(options.target->family)) == 0) {
    throw Unsupported("it is no instruction of " + std::string(options.target->name) +
                      " (--arch chooses the GPU)");
  }
  MatrixOp operation = row.operation;
  for (Element* type : {&operation.left, &operation.right}) {
    if (options.target->family != Family::kCdna3) break;
    *type = *type == kFp8 ? kFp8Fnuz : *type == kBf8 ? kBf8Fnuz : *type;
  }
  return {operation, left, right, sums};
}

Value* emit(Builder& builder, const Instance& instance) {
  Value* lane = call_runtime(builder, "hipemu_lane", builder.getPtrTy(), {});
  static_assert(offsetof(LaneView, slot) == 0);
  Value* slot =
      builder.CreateLoad(builder.getPtrTy(kUncheckedSpace),
                         builder.CreateAddrSpaceCast(lane, builder.getPtrTy(kConstantSpace)));
  const auto field = [&](std::size_t offset) {
    return builder.CreateConstGEP1_64(builder.getInt8Ty(), slot, offset);
  };
  builder.CreateStore(instance.left, field(offsetof(LaneSlot, left)));
  builder.CreateStore(instance.right, field(offsetof(LaneSlot, right)));
  builder.CreateStore(instance.sums, field(offsetof(LaneSlot, accumulator)));
  if (instance.left_scale != nullptr) {
    builder.CreateStore(instance.left_scale, field(offsetof(LaneSlot, left_scale)));
    builder.CreateStore(instance.right_scale, field(offsetof(LaneSlot, right_scale)));
  }
  call_runtime(
      builder, "hipemu_matrix", builder.getVoidTy(),
      {builder.getInt64(std::bit_cast<std::uint64_t>(instance.operation)), builder.getInt32(0)});
  return builder.CreateLoad(instance.sums->getType(), field(offsetof(LaneSlot, accumulator)));
}

bool is_zero(const Value* value) {
  return isa<Constant>(value) && cast<Constant>(value)->isNullValue();
}

Instance read_intrinsic(Builder& builder, const Row& row, CallInst& call, const Options& options) {
  const auto operand = [&](unsigned index) { return call.getArgOperand(index); };
  const auto number = [&](unsigned index) {
    return cast<ConstantInt>(operand(index))->getZExtValue();
  };
  if (row.operands == kIntegerWmma) {
    Instance instance = instance_of(row, options, operand(1), operand(3), operand(4));
    const Element without_sign = row.operation.left == kI8 ? kU8 : kU4;
    if (number(0) == 0) instance.operation.left = without_sign;
    if (number(2) == 0) instance.operation.right = without_sign;
    if (number(5) != 0) instance.operation.flags = MatrixOp::kSaturates;
    return instance;
  }
  Instance instance = instance_of(row, options, operand(0), operand(1), operand(2));
  MatrixOp& operation = instance.operation;
  if (row.operands == kWmma) {
    if (call.arg_size() > 3 && number(3) != 0) operation.flags = MatrixOp::kHighHalves;
  } else if (row.operands == kMfma) {
    if (number(5) != 0) throw Unsupported("its blgp is not 0");
    if (number(3) > 4 || 1U << number(3) > operation.blocks || number(4) >> number(3) != 0) {
      throw Unsupported("its cbsz and abid name no block");
    }
    operation.broadcast = 16 * number(3) + number(4);
  } else {
    if (number(3) > 4 || number(4) > 4) throw Unsupported("it names no format");
    operation.left = static_cast<Element>(number(3));
    operation.right = static_cast<Element>(number(4));
    // For two constant zeros, LLVM picks the instruction that has no scales.
    if (is_zero(operand(6)) && is_zero(operand(8))) return instance;
    operation.flags = MatrixOp::kScaled;
    instance.left_scale = builder.CreateLShr(operand(6), number(5) % 4 * 8);
    instance.right_scale = builder.CreateLShr(operand(8), number(7) % 4 * 8);
  }
  return instance;
}

std::string letters_and_digits(StringRef name) {
  std::string kept = name.str();
  std::erase_if(kept, [](char letter) { return letter == '.' || letter == '_'; });
  return kept;
}

}  // namespace

Value* emit_matrix_assembly(Builder& builder, StringRef mnemonic, ArrayRef<Value*> operands,
                            const Options& options) {
  // From CDNA3 on, a mnemonic has the count of blocks, and not the suffix of CDNA2's new bf16.
  const std::string wanted = letters_and_digits(mnemonic.drop_front(2));
  for (const Row& row : kRows) {
    std::string newer = letters_and_digits(row.name.split(".1k").first);
    if (row.operation.blocks > 1) {
      const std::size_t type = newer.find_first_not_of("0123456789x", std::strlen("mfmaf32"));
      newer.insert(type, std::to_string(row.operation.blocks) + "b");
    }
    if ((wanted == letters_and_digits(row.name) || wanted == newer) && operands.size() == 3 &&
        (row.operands == kMfma || row.operands == kWmma)) {
      return emit(builder, instance_of(row, options, operands[0], operands[1], operands[2]));
    }
  }
  throw Unsupported("it is unknown");
}

void lower_matrix_instructions(llvm::Module& module, const Options& options) {
  for (CallInst* call : all<CallInst>(module)) {
    if (call->getIntrinsicID() == 0) continue;
    const StringRef name = Intrinsic::getBaseName(call->getIntrinsicID());
    const Row* row = find_if(kRows, [&](const Row& candidate) {
      return name.substr(std::strlen("llvm.amdgcn.")) == candidate.name;
    });
    if (row == std::end(kRows)) continue;
    try {
      Builder builder(call);
      replace(call, emit(builder, read_intrinsic(builder, *row, *call, options)));
    } catch (const Unsupported& obstacle) {
      refuse(call, name + ": " + obstacle.what());
    }
  }
}

}  // namespace hipemu::lower
