#include "workflows/vector_source.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "vectors/checksums.hpp"

namespace gemmgate {
namespace {

// A file up to this size is checked whole before any work starts. A larger one is checked vector
// by vector as it is used, so that it is read once.
constexpr std::uint64_t kCheckedAtOnce = std::uint64_t{256} << 20;

}  // namespace

void VectorSource::select(const std::vector<std::string>& globs) {
  if (globs.empty()) return;
  for (const std::string& glob : globs) {
    const auto matches = [&](const VectorInfo& vector) { return matches_glob(glob, vector.id); };
    if (std::ranges::none_of(vectors, matches)) fail("no vector matches --vector {}", glob);
  }
  std::erase_if(vectors, [&](const VectorInfo& vector) {
    return std::ranges::none_of(
        globs, [&](const std::string& glob) { return matches_glob(glob, vector.id); });
  });
}

VectorSource vectors_in(const Path& file, Checked checked) {
  if (file.extension() == ".so" || file.extension() == ".hip") {
    fail("{} is not a vector file; a plug-in comes from `gemmgate build`, and goes after --kernels",
         file.string());
  }
  const auto reader = std::make_shared<VectorReader>(file);
  const auto verified = std::make_shared<std::set<std::string>>();
  const auto load = [reader, verified](const VectorInfo& info) {
    Vector vector = reader->load(info);
    if (info.hash.empty()) {  // written by another program, without checksums
      vector.info.hash = as_hex(hash_text(vector_checksums(vector)));
      if (!verified->contains(vector.info.hash)) verify_by_recomputing(vector);
      verified->insert(vector.info.hash);
    }
    return vector;
  };
  VectorSource source{file, reader->vectors(), load};
  if (checked == Checked::kFirstIfSmall && std::filesystem::file_size(file) <= kCheckedAtOnce) {
    for (const VectorInfo& info : source.vectors) source.load(info);
  }
  return source;
}

VectorSource vectors_from(const std::vector<VectorRequest>& requests) {
  std::map<std::string, VectorRequest> by_id;
  for (const VectorRequest& request : requests) by_id.emplace(id_of(request), request);
  VectorSource source;
  for (const auto& [id, request] : by_id) source.vectors.push_back(describe(request));
  source.load = [by_id](const VectorInfo& info) { return generate_vector(by_id.at(info.id)); };
  return source;
}

VectorSource single_vector(Vector vector) {
  const auto kept = std::make_shared<Vector>(std::move(vector));
  return {{}, {kept->info}, [kept](const VectorInfo&) { return *kept; }};
}

}  // namespace gemmgate
