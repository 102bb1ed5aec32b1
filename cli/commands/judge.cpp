// `gemmgate judge`.
#include "workflows/judge.hpp"

#include "cli/reporting_command.hpp"
#include "cli/shared_options.hpp"
#include "vectors/exactness.hpp"

namespace gemmgate::cli {
namespace {

class JudgeCommand : public ReportingCommand {
 public:
  JudgeCommand() : ReportingCommand({.command = "judge"}) {
    options.input("vectors", "FILE", judge_.vector_file, "The vector file").required();
    options
        .input("outputs", "FILE", judge_.output_file,
               "The outputs for its vectors, in HDF5 or safetensors")
        .required();
    options
        .text("--accumulator", "KIND", judge_.accumulator,
              "f32, promoted, narrow, i32, bf16 or f16")
        .one_of({"f32", "promoted", "narrow", "i32", "bf16", "f16"});
    options.flag("--rounds-before-bias", judge_.rounds_before_bias,
                 "The kernel may round the sum to the output type before it adds the bias");
    options.value("--code-offset", "0..1024", integer(judge_.code_offset, 0, kLargestCodeOffset),
                  "The kernel may add this to each code of the weights, and take it off later");
    options
        .text("--output", "TYPE", judge_.output,
              "bf16, f16 or f32; by default the file's 16-bit type, or else the format's")
        .one_of({"bf16", "f16", "f32"});
    options.text("--arch", "NAME", judge_.architecture,
                 "The GPU that made the outputs, such as gfx1100; its arithmetic is accepted");
    options.flag("--special-codes", judge_.special_codes,
                 "The kernel promises to decode NaN codes, and E8M0 0 and 255");
    options.value("--binades", "8..32", integer(judge_.binades, kLosslessFold, kMostBinades),
                  "The kernel promises to keep MXFP4 scales this many binades apart");
    add_demands(options, judge_.demands);
    add_strict(options, judge_.demands);
    add_report_options();
  }

 private:
  Run work() override { return run_judge(judge_); }

  JudgeOptions judge_;
};

}  // namespace

std::unique_ptr<Command> judge_command() { return std::make_unique<JudgeCommand>(); }

}  // namespace gemmgate::cli
