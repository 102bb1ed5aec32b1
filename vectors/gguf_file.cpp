#include "vectors/gguf_file.hpp"

#include <algorithm>
#include <fstream>

#include "base/error.hpp"

namespace gemmgate {
namespace {

constexpr std::uint64_t kLongestName = 65535;  // the format's own limit for a key
constexpr std::uint64_t kMostEntries = 1 << 20;
constexpr std::uint64_t kMostWeights = std::uint64_t{1} << 50;
constexpr std::uint32_t kMostDimensions = 4;
constexpr int kDeepestArray = 8;
constexpr std::uint32_t kUsualAlignment = 32;

struct TensorType {
  std::uint32_t number;
  std::string_view name;
  std::uint64_t block_weights, block_bytes;
};

// Only a few can be imported. The others are here to be named, and to have their sizes checked.
constexpr TensorType kTensorTypes[] = {
    {0, "F32", 1, 4},         {1, "F16", 1, 2},         {2, "Q4_0", 32, 18},
    {3, "Q4_1", 32, 20},      {6, "Q5_0", 32, 22},      {7, "Q5_1", 32, 24},
    {8, "Q8_0", 32, 34},      {9, "Q8_1", 32, 36},      {10, "Q2_K", 256, 84},
    {11, "Q3_K", 256, 110},   {12, "Q4_K", 256, 144},   {13, "Q5_K", 256, 176},
    {14, "Q6_K", 256, 210},   {15, "Q8_K", 256, 292},   {16, "IQ2_XXS", 256, 66},
    {17, "IQ2_XS", 256, 74},  {18, "IQ3_XXS", 256, 98}, {19, "IQ1_S", 256, 50},
    {20, "IQ4_NL", 32, 18},   {21, "IQ3_S", 256, 110},  {22, "IQ2_S", 256, 82},
    {23, "IQ4_XS", 256, 136}, {24, "I8", 1, 1},         {25, "I16", 1, 2},
    {26, "I32", 1, 4},        {27, "I64", 1, 8},        {28, "F64", 1, 8},
    {29, "IQ1_M", 256, 56},   {30, "BF16", 1, 2},       {34, "TQ1_0", 256, 54},
    {35, "TQ2_0", 256, 66},   {39, "MXFP4", 32, 17},    {40, "NVFP4", 64, 36},
    {41, "Q1_0", 128, 18}};

// The types of metadata, by their numbers. Strings and arrays have no fixed size.
constexpr std::uint32_t kUint32 = 4, kInt32 = 5, kString = 8, kArray = 9;
constexpr std::array<std::uint64_t, 13> kValueBytes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

// Reads forward, and never past the end of the file.
class HeaderReader {
 public:
  explicit HeaderReader(const Path& path)
      : size_(require_readable(path)), stream_(path, std::ios::binary) {}

  std::uint64_t position() const { return position_; }
  std::uint64_t size() const { return size_; }

  template <class Number>
  Number number() {
    Number value{};
    stream_.read(reinterpret_cast<char*>(&value), advance(1, sizeof value));
    if (!stream_) fail("it cannot be read at byte {}", position_);
    return value;
  }

  std::string name() {
    const auto length = number<std::uint64_t>();
    if (length > kLongestName) fail("a name claims {} bytes", length);
    std::string text(advance(length, 1), '\0');
    stream_.read(text.data(), std::ssize(text));
    return text;
  }

  void skip_values(std::uint32_t type, std::uint64_t count, int depth = 0) {
    if (type >= kValueBytes.size()) fail("a value has the unknown type {}", type);
    if (depth > kDeepestArray) fail("its arrays are nested more than {} deep", kDeepestArray);
    if (kValueBytes[type] > 0) return skip(count, kValueBytes[type]);
    require(count, sizeof(std::uint64_t));  // each has at least its length
    for (std::uint64_t i = 0; i < count; ++i) {
      if (type == kString) skip(number<std::uint64_t>(), 1);
      if (type != kArray) continue;
      const auto inner = number<std::uint32_t>();
      skip_values(inner, number<std::uint64_t>(), depth + 1);
    }
  }

 private:
  void require(std::uint64_t count, std::uint64_t each) const {
    if (count > (size_ - position_) / each)
      fail("what starts at byte {} runs past its end at {}", position_, size_);
  }
  std::streamsize advance(std::uint64_t count, std::uint64_t each) {
    require(count, each);
    position_ += count * each;
    return static_cast<std::streamsize>(count * each);
  }
  // A seek empties the stream's buffer, and a vocabulary has many short strings.
  void skip(std::uint64_t count, std::uint64_t each) {
    if (const std::streamsize bytes = advance(count, each); bytes < 4096) {
      stream_.ignore(bytes);
    } else {
      stream_.seekg(bytes, std::ios::cur);
    }
  }

  std::uint64_t size_, position_ = 0;
  std::ifstream stream_;
};

// Its offset counts from the start of the data.
Tensor read_tensor(HeaderReader& reader) {
  Tensor tensor{.name = reader.name()};
  const auto rank = reader.number<std::uint32_t>();
  if (rank > kMostDimensions) fail("tensor {} claims {} dimensions", tensor.name, rank);
  std::uint64_t bound = 1;
  for (std::uint32_t axis = 0; axis < rank; ++axis) {
    const auto extent = reader.number<std::uint64_t>();
    if (extent > kMostWeights / bound) fail("tensor {} is impossibly large", tensor.name);
    bound *= std::max<std::uint64_t>(extent, 1);
    tensor.dims.insert(tensor.dims.begin(), static_cast<std::int64_t>(extent));
  }
  const auto number = reader.number<std::uint32_t>();
  tensor.offset = reader.number<std::uint64_t>();
  const auto* const type = std::ranges::find(kTensorTypes, number, &TensorType::number);
  if (type == std::end(kTensorTypes)) {
    tensor.dtype = strfmt("type {}", number);
    return tensor;
  }
  tensor.dtype = type->name;
  if ((rank > 0 ? tensor.dims.back() : 1) % type->block_weights != 0)
    fail("{}, and its rows are not whole blocks of {}", tensor.describe(), type->block_weights);
  tensor.bytes = tensor.elements() / type->block_weights * type->block_bytes;
  return tensor;
}

// The data follows the header, from the next multiple of the alignment on.
void place_tensors(GgufHeader& header, const HeaderReader& reader, const Path& path) {
  const auto stated = header.numbers.find("general.alignment");
  const std::uint64_t alignment = stated != header.numbers.end() ? stated->second : kUsualAlignment;
  if (!std::has_single_bit(alignment)) fail("its alignment, {}, is no power of two", alignment);
  const std::uint64_t start = (reader.position() + alignment - 1) / alignment * alignment;
  const std::uint64_t data_bytes = reader.size() - std::min(start, reader.size());
  std::multimap<std::uint64_t, const Tensor*> by_offset;
  for (auto& [name, tensor] : header.tensors) {
    if (tensor.offset > data_bytes || tensor.bytes > data_bytes - tensor.offset)
      fail("tensor {} runs past its end at byte {}", name, reader.size());
    if (tensor.offset % alignment != 0) fail("tensor {} is not aligned", name);
    tensor.file = path;
    tensor.offset += start;
    if (tensor.bytes > 0) by_offset.emplace(tensor.offset, &tensor);
  }
  std::uint64_t end = 0;
  for (const auto& [offset, tensor] : by_offset) {
    if (offset < end) fail("tensor {} overlaps another", tensor->name);
    end = offset + tensor->bytes;
  }
}

GgufHeader read_entries(HeaderReader& reader, const Path& path) {
  const auto tensors = reader.number<std::uint64_t>();
  const auto keys = reader.number<std::uint64_t>();
  if (std::max(tensors, keys) > kMostEntries)
    fail("it claims {} tensors and {} keys; the limit is {}", tensors, keys, kMostEntries);
  GgufHeader header;
  for (std::uint64_t i = 0; i < keys; ++i) {
    const std::string key = reader.name();
    if (const auto type = reader.number<std::uint32_t>(); type == kUint32 || type == kInt32) {
      header.numbers[key] = reader.number<std::uint32_t>();
    } else if (key == "general.alignment") {
      fail("its alignment is not a 32-bit integer");
    } else {
      reader.skip_values(type, 1);
    }
  }
  for (std::uint64_t i = 0; i < tensors; ++i) {
    const Tensor tensor = read_tensor(reader);
    if (!header.tensors.emplace(tensor.name, tensor).second)
      fail("two tensors have the name {}", tensor.name);
  }
  place_tensors(header, reader, path);
  return header;
}

}  // namespace

bool is_gguf_file(const Path& path) { return file_starts_with(path, "GGUF"); }

GgufHeader read_gguf_header(const Path& path) {
  HeaderReader reader(path);
  std::uint32_t version = 0;
  try {
    reader.number<std::uint32_t>();  // "GGUF"
    version = reader.number<std::uint32_t>();
    if (version == 2 || version == 3) return read_entries(reader, path);
  } catch (const Error& error) {
    fail("{} is truncated or damaged: {}", path.string(), printable(error.what()));
  }
  if (version == 3U << 24)
    fail("{} is big-endian; convert it with gguf-convert-endian", path.string());
  fail("{} has GGUF version {}, and only 2 and 3 are read", path.string(), version);
}

}  // namespace gemmgate
