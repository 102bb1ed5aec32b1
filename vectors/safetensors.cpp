#include "vectors/safetensors.hpp"

#include <algorithm>
#include <fstream>
#include <set>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/memory.hpp"
#include "base/parallel.hpp"
#include "vectors/gguf_file.hpp"

namespace gemmgate {
namespace {

using nlohmann::json;

constexpr std::uint64_t kLargestHeader = 100'000'000;  // the format's own limit
constexpr std::int64_t kLargestTensorBits = std::int64_t{1} << 50;
constexpr std::string_view kIndexName = "model.safetensors.index.json";

// 0 for a type that is not known here, which matters only if that tensor is read.
int bits_of(std::string_view dtype) {
  if (dtype.starts_with("F8_") || dtype == "BOOL") return 8;
  if (dtype == "F4") return 4;
  for (const int bits : {8, 16, 32, 64}) {
    for (const std::string_view kind : {"U", "I", "F", "BF"}) {
      if (dtype == strfmt("{}{}", kind, bits)) return bits;
    }
  }
  return 0;
}

SavedType saved_type(const Tensor& tensor) {
  const std::string& dtype = tensor.dtype;
  const int bytes = bits_of(dtype) / 8;
  if (dtype == "F32" || dtype == "F64") return SavedType::wide_float(bytes);
  if (const NumberType* type = tensor.float_type()) return SavedType::of(*type);
  if (bytes > 0 && (dtype.starts_with('U') || dtype.starts_with('I')))
    return SavedType::integer(bytes, dtype.starts_with('I'));
  return {.kind = SavedType::Kind::kUnsupported, .bytes = bytes, .name = printable(dtype)};
}

std::uint64_t as_count(const json& value) {
  if (!value.is_number_unsigned()) fail("a size or offset is not a whole number from 0 up");
  return value.get<std::uint64_t>();
}

Tensor parse_tensor(const json& entry, std::uint64_t data_bytes) {
  Tensor tensor{.dtype = entry.at("dtype")};
  const json& offsets = entry.at("data_offsets");
  if (!offsets.is_array() || offsets.size() != 2 || !entry.at("shape").is_array())
    fail("its shape or offsets are not lists");
  tensor.offset = as_count(offsets[0]);
  const std::uint64_t end = as_count(offsets[1]);
  if (tensor.offset > end) fail("it ends before it starts");
  if (end > data_bytes)
    fail("it ends at byte {}, and the file is truncated at {}", end, data_bytes);
  tensor.bytes = end - tensor.offset;
  std::uint64_t bits = std::max(bits_of(tensor.dtype), 1);
  for (const json& each : entry.at("shape")) {
    const std::uint64_t extent = as_count(each);
    if (extent > kLargestTensorBits / std::max<std::uint64_t>(bits, 1))
      fail("its shape is impossibly large");
    bits *= extent;
    tensor.dims.push_back(extent);
  }
  if (bits_of(tensor.dtype) != 0 && bits != 8 * tensor.bytes)
    fail("its shape needs {} bytes, and it has {}", bits / 8, tensor.bytes);
  return tensor;
}

Path choose_file(const Path& path) {
  if (!std::filesystem::is_directory(path)) return path;
  return std::filesystem::exists(path / kIndexName) ? path / kIndexName
                                                    : path / "model.safetensors";
}

// `stored` is [columns][rows].
Bytes transpose(const Bytes& stored, std::int64_t rows, std::int64_t columns) {
  const std::int64_t size = std::ssize(stored) / (rows * columns);
  Bytes result(stored.size());
  parallel_for(rows, columns, [&](std::int64_t row) {
    for (std::int64_t i = 0; i < columns; ++i)
      std::copy_n(&stored[(i * rows + row) * size], size, &result[(row * columns + i) * size]);
  });
  return result;
}

}  // namespace

std::string Tensor::describe() const {
  return strfmt("{} is {} {}{}", name, dtype, as_dims(dims),
                is_transposed ? " when transposed" : "");
}

std::int64_t Tensor::elements() const {
  std::int64_t count = 1;
  for (const std::int64_t extent : dims) count *= extent;
  return count;
}

bool Tensor::holds_floats() const { return dtype == "F32" || dtype == "F16" || dtype == "BF16"; }

const NumberType* Tensor::float_type() const {
  constexpr std::pair<std::string_view, const NumberType*> kTypes[] = {{"F32", &kF32},
                                                                       {"F16", &kF16},
                                                                       {"BF16", &kBf16},
                                                                       {"F8_E4M3", &kE4M3},
                                                                       {"F8_E4M3FNUZ", &kE4M3Fnuz},
                                                                       {"F8_E5M2", &kE5M2},
                                                                       {"F8_E5M2FNUZ", &kE5M2Fnuz},
                                                                       {"F8_E8M0", &kE8M0}};
  for (const auto& [known, type] : kTypes) {
    if (known == dtype) return type;
  }
  return nullptr;
}

Tensor Tensor::as_bytes() const {
  Tensor rows = *this;
  rows.dtype = "U8";
  rows.dims = {dims.at(0), static_cast<std::int64_t>(bytes) / std::max<std::int64_t>(dims[0], 1)};
  return rows;
}

Tensor Tensor::at(std::int64_t index) const {
  if (bytes % dims.at(0) != 0) fail("{}, whose parts do not start on whole bytes", describe());
  Tensor part = *this;
  part.dims.erase(part.dims.begin());
  part.bytes = bytes / dims[0];
  part.offset += index * part.bytes;
  return part;
}

Tensor Tensor::transposed() const {
  Tensor other = *this;
  other.dims = {dims.at(1), dims.at(0)};
  other.is_transposed = !is_transposed && dims[0] > 1 && dims[1] > 1;  // a line has only one order
  return other;
}

Bytes Tensor::read(Range rows, Range columns) const {
  if (is_transposed)  // NOLINTNEXTLINE(readability-suspicious-call-argument)
    return transpose(transposed().read(columns, rows), rows.size(), columns.size());
  const int bits = bits_of(dtype);
  const std::int64_t width = dims.empty() ? 1 : dims.back();
  if (bits == 0 || elements() == 0 || rows.end > elements() / width || columns.end > width)
    fail("{}, which cannot be read that way", describe());
  const std::int64_t row_bytes = columns.size() * bits / 8;
  require_memory(static_cast<double>(rows.size()) * row_bytes, name);
  Bytes data(rows.size() * row_bytes);
  std::ifstream stream;
  stream.rdbuf()->pubsetbuf(nullptr, 0);  // read what is asked for, and no more
  stream.open(file, std::ios::binary);
  const std::int64_t rows_at_once = columns.size() == width ? rows.size() : 1;
  for (std::int64_t row = 0; row < rows.size(); row += rows_at_once) {
    stream.seekg(offset + ((rows.first + row) * width + columns.first) * bits / 8);
    if (!stream.read(reinterpret_cast<char*>(&data[row * row_bytes]), rows_at_once * row_bytes))
      fail("cannot read {} from {}", name, file.string());
  }
  return data;
}

Bytes Tensor::read() const {
  const std::int64_t width = dims.empty() ? 1 : std::max<std::int64_t>(dims.back(), 1);
  return read({0, elements() / width}, {0, width});
}

std::vector<float> Tensor::read_floats(Range rows, Range columns) const {
  if (!holds_floats()) fail("{}, and should be F32, F16 or BF16", describe());
  const Bytes data = read(rows, columns);
  std::vector<float> values(rows.size() * columns.size());
  decode_row(*float_type(), data.data(), values);
  return values;
}

std::vector<float> Tensor::read_floats() const {
  const std::int64_t width = dims.empty() ? 1 : std::max<std::int64_t>(dims.back(), 1);
  return read_floats({0, elements() / width}, {0, width});
}

SavedArray Tensor::array() const {
  return {.place = strfmt("{}: {}", file.string(), name),
          .type = saved_type(*this),
          .dims = dims,
          .read = [tensor = *this](void* data) {
            std::ranges::copy(tensor.read(), static_cast<std::uint8_t*>(data));
          }};
}

bool is_safetensors_file(const Path& path) {
  require_readable(path);
  return std::ifstream(path, std::ios::binary).seekg(sizeof(std::uint64_t)).peek() == '{';
}

std::map<std::string, Tensor> parse_safetensors_header(std::string_view header,
                                                       std::uint64_t data_bytes, const Path& file) {
  const json root = parse_json(header, "the header of " + file.string());
  if (!root.is_object()) fail("{} is damaged: its header is not a JSON object", file.string());
  std::map<std::string, Tensor> tensors;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::string> places;
  for (const auto& item : root.items()) {
    if (item.key() == "__metadata__") continue;
    try {
      Tensor& tensor = tensors[item.key()] = parse_tensor(item.value(), data_bytes);
      if (tensor.bytes > 0 && !places.try_emplace({tensor.offset, tensor.bytes}, item.key()).second)
        fail("it overlaps another");
      tensor.name = item.key();
      tensor.file = file;
      tensor.offset += sizeof(std::uint64_t) + header.size();
    } catch (const std::exception& error) {
      fail("{} is damaged: tensor {}: {}", file.string(), item.key(),
           without_json_tag(error.what()));
    }
  }
  std::uint64_t end = 0;
  std::uint64_t used = 0;
  for (const auto& [place, name] : places) {
    if (place.first < end)
      fail("{} is damaged: tensor {}: it overlaps another", file.string(), name);
    end = place.first + place.second;
    used += place.second;
  }
  // Without this, a wrong header length that ends in its padding would shift every tensor.
  if (used != data_bytes)
    fail("{} is damaged: its tensors take {} of its {} bytes of data", file.string(), used,
         data_bytes);
  return tensors;
}

Checkpoint::Checkpoint(const Path& path) : path_(choose_file(path)) {
  if (path_.extension() != ".json") {
    for (const auto& [name, tensor] : tensors_in(path_)) files_[name] = path_;
    return;
  }
  const json index = parse_json(read_file(path_, kLargestHeader), path_.string());
  if (!index.contains("weight_map") || !index["weight_map"].is_object())
    fail("{} is not a safetensors index: it has no weight_map", path_.string());
  for (const auto& item : index["weight_map"].items()) {
    const Path shard = item.value().is_string() ? item.value().get<std::string>() : "";
    if (shard.empty() || shard.is_absolute() || std::count(shard.begin(), shard.end(), "..") > 0) {
      fail("{}: the shard of {} is not a file in its folder", path_.string(), item.key());
    }
    files_[item.key()] = path_.parent_path() / shard;
  }
}

const std::map<std::string, Tensor>& Checkpoint::tensors_in(const Path& file) {
  if (const auto known = headers_.find(file); known != headers_.end()) return known->second;
  if (is_gguf_file(file)) return headers_[file] = read_gguf_header(file).tensors;
  if (!is_safetensors_file(file)) fail("{} is not a safetensors or GGUF file", file.string());
  const std::uint64_t size = require_readable(file);
  std::ifstream stream(file, std::ios::binary);
  std::uint64_t length = 0;
  stream.read(reinterpret_cast<char*>(&length), sizeof length);
  if (length > std::min(kLargestHeader, size - sizeof length)) {
    fail("{} is truncated or damaged: its header claims {} bytes, in a file of {}; the limit is {}",
         file.string(), length, size, kLargestHeader);
  }
  std::string header(length, '\0');
  stream.read(header.data(), length);
  return headers_[file] = parse_safetensors_header(header, size - sizeof length - length, file);
}

std::vector<std::string> Checkpoint::names_from(const std::string& prefix) const {
  std::vector<std::string> names;
  for (auto at = files_.lower_bound(prefix); at != files_.end() && at->first.starts_with(prefix);
       ++at)
    names.push_back(at->first);
  return names;
}

std::vector<Path> Checkpoint::files() const {
  std::set<Path> files{path_};
  for (const auto& [name, file] : files_) files.insert(file);
  return {files.begin(), files.end()};
}

std::optional<Tensor> Checkpoint::find(const std::string& name) {
  const auto file = files_.find(name);
  if (file == files_.end()) return std::nullopt;
  const auto& tensors = tensors_in(file->second);
  if (!tensors.contains(name))
    fail("{} says that {} is in {}, and it is not", path_.string(), name, file->second.string());
  return tensors.at(name);
}

}  // namespace gemmgate
