// The build recipe, as `gemmgate build` calls it.
#include "plugin/builder/builder.hpp"
#include "base/files.hpp"

#include <cstdlib>

#include "plugin/builder/tools.hpp"
#include "tests/support/catch.hpp"

namespace {

namespace fs = std::filesystem;
using gemmgate::read_file;
using gemmgate::write_file;

struct Project {
  gemmgate::ScratchFolder folder{fs::temp_directory_path()};
  gemmgate::BuildRequest request{.sources = {folder / "my kernel.hip"},
                                 .output = folder / "out",
                                 .support_dir = GEMMGATE_SUPPORT_DIR};

  void check_refused(const std::string& reason) {
    write_file(folder / "out", "the last good build");
    CHECK_THROWS_WITH(gemmgate::build_plugin(request), ContainsSubstring(reason));
    CHECK(read_file(folder / "out", 1024) == "the last good build");
    CHECK(std::distance(fs::directory_iterator(folder / ""), {}) == 2);
  }
};

}  // namespace

TEST_CASE("back ends are named") {
  for (const char* name : {"cpu", "cuda", "hip"}) {
    CHECK(gemmgate::backend_name(gemmgate::parse_backend(name)) == name);
  }
  CHECK_THROWS_WITH(gemmgate::parse_backend("metal"), ContainsSubstring("cpu, cuda or hip"));
}

TEST_CASE_METHOD(Project, "a failed build names the cause and keeps the old output") {
  write_file(request.sources[0], "#include <no_such_header.h>\n");
  SECTION("a compiler error") { check_refused("cannot compile"); }
  SECTION("a name that nothing defines") {
    write_file(request.sources[0], "int missing();\nint value = missing();\n");
    check_refused("cannot link");
  }
  SECTION("a missing source") {
    request.sources.push_back(folder / "absent.hip");
    check_refused("no such file");
  }
  SECTION("the source as the output") {
    request.output = request.sources[0];
    check_refused("would overwrite");
  }
  SECTION("a missing folder") {
    request.output = folder / "absent/out";
    check_refused("cannot write in");
  }
  SECTION("a missing compiler") {
    request.compiler = "no-such-clang";
    check_refused("no such compiler");
  }
  SECTION("a sanitizer on a GPU") {
    request.backend = gemmgate::Backend::kCuda;
    request.sanitize = true;
    check_refused("needs the cpu back end");
  }
}

TEST_CASE_METHOD(Project, "a program takes hipcc's flags, and fails if its kernel did") {
  fs::create_directory(folder / "headers");
  write_file(folder / "headers/launch.h", "#define LAUNCH(kernel) kernel<<<1, WIDTH>>>(data)\n");
  write_file(request.sources[0], R"(#include "launch.h"
    __global__ void clear(int* data) { data[threadIdx.x] = 0; }
    int main(int count, char**) {
      int* data;
      (void)hipMalloc(&data, count == 1 ? 256 : 252);
      LAUNCH(clear);
      (void)hipDeviceSynchronize();
    })");
  request.executable = request.sanitize = true;
  request.flags = {"-I",         folder / "headers",
                   "-DWIDTH=64", "--offload-arch=gfx1201",
                   "-mllvm",     "-amdgpu-early-inline-all=true",
                   "-O3",        "-Wall",
                   "-Werror",    "-lm"};
  gemmgate::build_plugin(request);
  CHECK_NOTHROW(gemmgate::building::run({request.output}, "failed"));
  CHECK_THROWS(gemmgate::building::run({request.output, "overrun"}, "failed"));
}
