// `gemmgate list`.
#include "workflows/list.hpp"

#include "base/error.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/shared_options.hpp"

namespace gemmgate::cli {
namespace {

class ListCommand : public Command {
 public:
  ListCommand() {
    options.input("plugin", "FILE", plugin_.path, "The same as --kernels");
    add_kernels(options, plugin_.path);
    add_emulated_gpu(options, plugin_);
    add_filter(options, filters_);
    add_threads_and_verbose();
  }

 private:
  int run() override {
    if (options.given("plugin") && options.given("--kernels"))
      fail("list takes one plug-in: leave out --kernels, or the other");
    print(list_configurations(*Installation::of_this_program().load(plugin_), filters_));
    return 0;
  }

  PluginChoice plugin_;
  Words filters_;
};

}  // namespace

std::unique_ptr<Command> list_command() { return std::make_unique<ListCommand>(); }

}  // namespace gemmgate::cli
