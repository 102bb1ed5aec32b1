// hipemu-lower: turns the LLVM IR of clang's device pass into an object file for the emulator.
// In a build with probes, it finishes the host pass too. It is the only program that links LLVM.
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/SourceMgr.h>

#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"
#include "emulator/lower/probes.hpp"

namespace hipemu::lower {
namespace {

std::unique_ptr<llvm::Module> read_module(const std::string& file, LLVMContext& context) {
  SMDiagnostic error;
  auto module = parseIRFile(file, error, context);
  if (!module) throw std::runtime_error(error.getMessage().str());
  return module;
}

Probes add_probes(llvm::Module& module, const Options& options, bool on_device) {
  Probes probes(module, options.probed_files, on_device);
  probes.for_each_function([&](const std::vector<BasicBlock*>& blocks) {
    probe_lines(probes, blocks);
    options.mutants ? add_mutants(probes, blocks) : probe_outcomes(probes, blocks);
  });
  return probes;
}

void lower(llvm::Module& module, std::unique_ptr<llvm::Module> library, const Options& options,
           const std::string& object) {
  // Instructions become plain code, which is then inlined and checked like the source's own.
  link_library(module, std::move(library));
  Probes probes = add_probes(module, options, /*on_device=*/true);
  if (options.sanitize) guard_own_variables(module);
  translate_assembly(module, options);
  call_library(module);
  if (options.sanitize) mark_reads(module);
  inline_everything(module, options);

  // What involves other threads becomes calls of the runtime.
  lower_matrix_instructions(module, options);
  refuse_undefined_calls(module, options);
  lower_synchronization(module);
  if (options.sanitize) {
    check_arrivals(module);
    check_accesses(module);
  } else {
    keep_lockstep(module);
  }
  number_sites(module);

  // What is particular to the GPU's types and memories is spelled out.
  fix_arithmetic(module);
  probes.finish();
  const LdsLayouts layouts = place_lds(module, options);
  widen_pointers(module);
  add_tables(module, layouts, options);
  compile_for_host(module, options, object);
}

}  // namespace
}  // namespace hipemu::lower

int main(int count, char** words) {
  using namespace hipemu::lower;
  const cl::opt<std::string> source(cl::Positional, cl::Required, cl::desc("<bitcode>"));
  const cl::opt<std::string> library(cl::Positional, cl::desc("<library bitcode>"));
  const cl::opt<std::string> object("o", cl::Required), target("gpu", cl::Required),
      id("id", cl::Required);
  const cl::opt<unsigned> wave_size("wave-size", cl::Required);
  const cl::opt<bool> sanitize("sanitize"), relocatable("relocatable"), quiet("quiet");
  const cl::opt<bool> mutants("mutants"), host_pass("host-pass");
  const cl::list<std::string> probed_files("probe");
  cl::ParseCommandLineOptions(count, words);
  try {
    const Options options = {.target = hipemu::find_target(target),
                             .wave_size = wave_size,
                             .module_id = id,
                             .sanitize = sanitize,
                             .relocatable = relocatable,
                             .quiet = quiet,
                             .probed_files = {probed_files.begin(), probed_files.end()},
                             .mutants = mutants};
    if (options.target == nullptr) throw std::runtime_error("there is no such GPU as " + target);
    LLVMContext context;
    // The host's optimizer would warn of each `#pragma unroll` that it does not follow.
    context.setDiagnosticHandlerCallBack([](const DiagnosticInfo* info, void*) {
      if (info->getSeverity() != DS_Error) return;
      DiagnosticPrinterRawOStream printer(errs());
      info->print(printer);
      errs() << "\n";
      std::exit(1);
    });
    const std::unique_ptr<llvm::Module> module = read_module(source, context);
    if (host_pass) {
      Probes probes = add_probes(*module, options, /*on_device=*/false);
      compile_host_pass(*module, probes, object);
    } else {
      lower(*module, read_module(library, context), options, object);
    }
    return 0;
  } catch (const std::exception& error) {
    errs() << "error: " << error.what() << "\n";
    return 1;
  }
}
