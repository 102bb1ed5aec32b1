// Puts probes into the user's code. hipemu/probes.h says what they do when it runs.
//
// A probe starts as a marker in the front end's IR, where instructions still match the source:
//
//   value = probe(id, original, variant)
//
// Its event is that the two differ. It gives the original, or the variant if it is a mutant that is
// on. The optimizer keeps a marker as it keeps any call. So the markers that are left at the end
// are those of code that can run, and only they become code and rows of the table.
#pragma once

#include <hipemu/probes.h>
#include <llvm/IR/DebugInfoMetadata.h>

#include <map>
#include <set>

#include "emulator/lower/ir.hpp"

namespace hipemu::lower {

class Probes {
 public:
  /// Only code in these files gets probes.
  Probes(llvm::Module& module, const std::vector<std::string>& files, bool on_device);

  /// Calls `visit` for each function that has such code, with the blocks that the source accounts
  /// for. That leaves out the cleanups of exceptions.
  void for_each_function(function_ref<void(const std::vector<BasicBlock*>&)> visit);
  /// Null unless the instruction has a place in one of those files.
  const DILocation* place_of(const Instruction& instruction);

  // These add a marker to the function that is being visited.

  /// One for several lines.
  void add_lines(Instruction* before, const std::vector<const DILocation*>& places);
  /// A text that has been used at that place before, as in a macro, gets a number.
  Value* add(Builder& builder, ProbeKind kind, const DILocation& place, std::string text,
             Value* original, Value* variant);
  static bool is_marker(const Value* value);

  /// Turns the markers that are left into code, and writes their table.
  void finish();

 private:
  struct Row {
    ProbeKind kind;
    unsigned id, line, column = 0;
    std::string text;
  };
  struct Probed {
    std::string name;
    std::map<std::string, std::vector<Row>> rows;  ///< by file
  };

  const std::string& file_of(const DILocation& place);
  Value* add_marker(Builder& builder, ProbeKind kind, Value* original, Value* variant);
  void drop_needless_markers(Function& function) const;
  void write_table(const std::map<unsigned, Constant*>& states);

  llvm::Module& module_;
  std::set<std::string> files_;
  bool on_device_;
  std::vector<Probed> functions_;
  std::vector<ProbeKind> kinds_;  ///< by id
  std::map<const DIFile*, std::string> real_paths_;
  std::map<std::tuple<unsigned, unsigned, std::string>, int> texts_used_;  ///< by line and column
};

/// The name that clang gave it, without the number that makes that unique: "add" from "add12".
inline StringRef name_in_source(const Value& value) { return value.getName().rtrim("0123456789"); }

// coverage.cpp
void probe_lines(Probes& probes, const std::vector<BasicBlock*>& blocks);
void probe_outcomes(Probes& probes, const std::vector<BasicBlock*>& blocks);

// mutants.cpp
void add_mutants(Probes& probes, const std::vector<BasicBlock*>& blocks);

}  // namespace hipemu::lower
