// Declarations, launches and findings, through the C interface.
#include "base/scratch_folder.hpp"
#include "tests/plugin/loaded_plugin.hpp"

TEST_CASE("declarations cross the C interface") {
  for (const LoadedPlugin& loaded : runnable_samples()) {
    const gemmgate_plugin& plugin = *loaded.plugin;
    CHECK(plugin.abi_version == 1);  // it declares nothing that needs more
    CHECK_THAT(plugin.compiler, ContainsSubstring("version") || ContainsSubstring("release"));
    const std::uint64_t index = loaded.index_of("declares");
    const gemmgate_kernel& kernel = *plugin.kernel(index);
    CHECK(std::string(kernel.weights) == "int4");
    CHECK(std::tie(kernel.m.min, kernel.m.max, kernel.k.multiple, kernel.n.tile) ==
          std::tuple(2, 64, 128, 32));
    REQUIRE(kernel.m.switch_count == 2);
    CHECK(kernel.m.switches[1] == 33);
    CHECK(kernel.promises == (GEMMGATE_PROMISE_REPEATABLE | GEMMGATE_PROMISE_BATCH_INVARIANT));
    REQUIRE(kernel.environment_count == 1);
    CHECK(std::string(kernel.environment[0]) == "MODE=fast");
    CHECK(kernel.repacked == 1U << GEMMGATE_OPERAND_W);
    CHECK(plugin.kernel(plugin.kernel_count) == nullptr);

    char bytes[] = "ab";
    gemmgate_call call = {
        .struct_size = sizeof(call), .operands = {nullptr, nullptr, bytes}, .workspace = bytes};
    loaded.ok(plugin.size_buffers(index, &call));
    CHECK(call.workspace_bytes == 4096);
    CHECK(call.counters_bytes == 16);
    CHECK(plugin.launch(index, &call) == GEMMGATE_DECLINED);
    loaded.ok(plugin.register_scratch(index, &call));
    loaded.ok(plugin.launch(index, &call));

    const void* data = nullptr;
    std::uint64_t size = 0;
    loaded.ok(plugin.repack(index, GEMMGATE_OPERAND_W, &call, &data, &size));
    CHECK(std::string(static_cast<const char*>(data), size) == "ba");
    CHECK(plugin.repack(index, GEMMGATE_OPERAND_A, &call, &data, &size) == GEMMGATE_FAILED);
  }
}

TEST_CASE("a plug-in reports version 2 only if an older program would overlook a declaration") {
  const gemmgate::ScratchFolder folder(std::filesystem::temp_directory_path());
  for (const auto& [declaration, version] : {std::pair{"format", 1U},
                                             {"repack_w_ref", 1U},
                                             {"repack_a_zero", 2U},
                                             {"bias", 2U},
                                             {"rounds_before_bias", 2U},
                                             {"code_offset", 2U}}) {
    INFO(declaration);
    // A file is loaded only once, so each declaration needs its own copy.
    std::filesystem::copy_file(std::vector{GEMMGATE_SAMPLES}.front(), folder / declaration);
    setenv("SAMPLE_DECLARES", declaration, 1);
    const LoadedPlugin loaded(folder / declaration);
    unsetenv("SAMPLE_DECLARES");
    CHECK(loaded.index_of("chosen") == loaded.plugin->kernel_count - 1);
    CHECK(loaded.plugin->abi_version == version);
  }
}

TEST_CASE("a launcher that declines, throws or launches badly says why") {
  for (const LoadedPlugin& loaded : runnable_samples()) {
    const gemmgate_call call = loaded.scaling(nullptr, nullptr, 0);
    for (const auto& [name, status, reason] :
         {std::tuple{"declines", GEMMGATE_DECLINED, "too small"},
          {"throws", GEMMGATE_FAILED, "out of tiles"},
          {"bad-launch", GEMMGATE_FAILED, "invalid"}}) {
      CHECK(loaded.plugin->launch(loaded.index_of(name), &call) == status);
      CHECK_THAT(loaded.plugin->last_message(), ContainsSubstring(reason));
      loaded.ok(loaded.device->synchronize());
    }
  }
}

TEST_CASE("the sanitized plug-in names its launches, and honours marks") {
  for (const LoadedPlugin& loaded : runnable_samples()) {
    if (loaded.plugin->sanitized == 0) continue;
    const gemmgate_device& device = *loaded.device;
    std::vector<std::string> seen;
    const auto keep_name = [](void* list, const char* name) {
      static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    };
    const auto keep_finding = [](void* list, const gemmgate_finding* finding) {
      static_cast<std::vector<std::string>*>(list)->push_back(
          std::string(finding->kind) + " " + std::to_string(finding->block[0]) + " " +
          std::to_string(finding->thread[0]) + " " + finding->message);
    };
    loaded.ok(device.take_launches(keep_name, &seen));
    seen.clear();

    int* from = loaded.upload(std::vector<int>(100));
    int* to = loaded.upload(std::vector<int>(100));
    loaded.ok(device.mark(from, 280, GEMMGATE_MEMORY_READ_ONLY, "a", loaded.stream));
    loaded.ok(device.mark(from + 70, 120, GEMMGATE_MEMORY_NO_ACCESS, "guard", loaded.stream));
    loaded.ok(device.fill(from, 1, 400, loaded.stream));
    loaded.ok(device.copy(to, from, 400, loaded.stream));
    const gemmgate_call call = loaded.scaling(from, to, 71);
    loaded.ok(loaded.plugin->launch(loaded.index_of("times3"), &call));
    loaded.ok(device.synchronize());
    loaded.ok(device.take_launches(keep_name, &seen));
    loaded.ok(device.take_findings(keep_finding, &seen));
    REQUIRE(seen.size() == 2);
    CHECK(seen[0] == "scale<3, int>");
    CHECK_THAT(seen[1], ContainsSubstring("out-of-bounds 1 6 ") &&
                            ContainsSubstring("sample.hip:10: ") &&
                            ContainsSubstring("just past the end of a "));
  }
}
