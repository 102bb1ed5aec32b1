#include "workflows/vector_feed.hpp"

#include <atomic>

#include "base/error.hpp"
#include "tests/core/helpers.hpp"

namespace gemmgate::test {
namespace {

constexpr std::size_t kVectors = 6;

// Vectors of 1, 2, 3 and more rows, of which the one with `damaged_m` cannot be loaded.
struct Feed {
  explicit Feed(std::int64_t damaged_m = 0) {
    std::vector<VectorRequest> requests;
    for (std::int64_t m = 1; std::cmp_less_equal(m, kVectors); ++m)
      requests.push_back({{Shape{m, 8, 32}}, &kDense});
    source = vectors_from(requests);
    source.load = [this, damaged_m, load = source.load](const VectorInfo& info) {
      ++loads;
      if (info.rows() == damaged_m) fail("it is damaged");
      return load(info);
    };
    for (const VectorInfo& info : source.vectors) vectors.push_back(&info);
  }

  void visit(const std::function<void(std::size_t, const Judge&)>& each) const {
    for_each_vector({.is_emulator = true}, source, vectors, each);
  }

  VectorSource source;
  std::vector<const VectorInfo*> vectors;
  std::atomic<std::size_t> loads = 0;
};

TEST_CASE("vectors come in order, and without a GPU no more than one is loaded ahead") {
  Feed feed;
  std::size_t visited = 0;
  feed.visit([&](std::size_t index, const Judge& judge) {
    CHECK(index == visited++);
    CHECK(judge.vector().info.id == feed.vectors[index]->id);
    CHECK(feed.loads <= index + 2);
  });
  CHECK(visited == kVectors);
}

TEST_CASE("a vector that cannot be loaded stops the replay when its turn has come") {
  const Feed feed(/*damaged_m=*/4);
  std::size_t visited = 0;
  CHECK_THROWS_WITH(feed.visit([&](std::size_t, const Judge&) { ++visited; }), "it is damaged");
  CHECK(visited == 3);
}

TEST_CASE("a replay that stops leaves the other vectors unread") {
  Feed feed;
  CHECK_THROWS_WITH(feed.visit([](std::size_t, const Judge&) { fail("enough"); }), "enough");
  CHECK(feed.loads <= 2);
}

}  // namespace
}  // namespace gemmgate::test
