// What the commands that give a verdict have in common: --report, --history, the terminal report
// and the exit status.
#pragma once

#include "cli/command.hpp"
#include "reports/folder.hpp"

namespace gemmgate::cli {

class ReportingCommand : public Command {
 public:
  /// Claims the report folder first, so that any later refusal shows in it.
  int execute() override;

 protected:
  /// The claim's folder and inputs are filled in from the command line.
  explicit ReportingCommand(FolderClaim claim) : claim_(std::move(claim)) {}

  /// --report, --history, --threads and --verbose.
  void add_report_options();
  virtual Run work() = 0;
  /// Puts an unfinished run into the report folder. Null if there is no folder.
  std::function<void(const Run&)> checkpoint() const;

 private:
  int run() final;
  void check_history() const;

  FolderClaim claim_;
  std::optional<ReportFolder> folder_;
  std::vector<Path> history_;
  std::string problem_;  ///< why a run that has its reports ends with status 2
};

}  // namespace gemmgate::cli
