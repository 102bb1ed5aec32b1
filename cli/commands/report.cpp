// `gemmgate report`.
#include <algorithm>

#include "base/error.hpp"
#include "cli/reporting_command.hpp"

namespace gemmgate::cli {
namespace {

class ReportCommand : public ReportingCommand {
 public:
  ReportCommand() : ReportingCommand({.command = "report", .remakes_reports = true}) {
    const auto add_file = [this](const std::string& path) { files_.emplace_back(path); };
    options.input("results", "FILE", add_file, "results.json files, or their folders")
        .takes(Option::Count::kWordList)
        .or_folder_with(kResultsFile)
        .required();
    add_report_options();
  }

 private:
  Run work() override {
    std::vector<Run> shards(files_.size());
    std::ranges::transform(files_, shards.begin(), read_results);
    const bool too_few = std::ssize(shards) < shards[0].shards;
    try {
      return merge_shards(std::move(shards), files_);
    } catch (const Error& error) {
      fail("{}{}", error.what(), too_few ? options.advice_on_lists() : "");
    }
  }

  std::vector<Path> files_;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace gemmgate::cli
