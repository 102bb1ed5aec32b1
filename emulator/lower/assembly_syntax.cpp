#include "emulator/lower/assembly_syntax.hpp"

#include <llvm/ADT/StringExtras.h>

namespace hipemu::lower {
namespace {

constexpr StringLiteral kBareModifiers[] = {
    "offen", "idxen", "lds", "glc",        "slc",
    "dlc",   "nt",    "sc0", "sc1",        "scc",
    "clamp", "gds",   "tfe", "row_mirror", "row_half_mirror"};

// Commas are optional. Neither they nor spaces divide what is in brackets, or a sum.
std::vector<StringRef> words_of(StringRef line) {
  std::vector<StringRef> words;
  while (!(line = line.ltrim(" \t\r,&")).empty()) {
    std::size_t end = 0;
    for (int depth = 0; end < line.size(); ++end) {
      const char letter = line[end];
      const bool in_sum = line.substr(end).ltrim().find_first_of("+*") == 0 ||
                          line.take_front(end).rtrim().take_back().find_first_of("+*:") == 0;
      if (depth == 0 && !in_sum && StringRef(" \t\r,&").contains(letter)) break;
      depth += static_cast<int>(StringRef("([{").contains(letter)) -
               static_cast<int>(StringRef(")]}").contains(letter));
    }
    words.push_back(line.take_front(end));
    line = line.drop_front(end);
  }
  return words;
}

void add_word(AssemblyLine& line, StringRef word) {
  const std::size_t name_end = word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_");
  const StringRef name = word.take_front(name_end), rest = word.substr(name.size());
  if (!name.empty() && rest.starts_with(":")) {
    line.modifiers[name] = rest.drop_front().trim();
  } else if (name.ends_with("cnt") && rest.starts_with("(") && rest.ends_with(")")) {
    line.modifiers[name] = rest.drop_front().drop_back().trim();
  } else if (is_contained(kBareModifiers, word)) {
    line.modifiers[word] = "";
  } else {
    line.operands.push_back(word);
  }
}

}  // namespace

std::vector<AssemblyLine> parse_assembly(StringRef text) {
  std::vector<AssemblyLine> lines;
  for (const StringRef whole : split(text, '\n')) {
    const std::vector<StringRef> words = words_of(whole.split(';').first.split("//").first);
    if (words.empty() || words[0].starts_with("#")) continue;
    AssemblyLine& line = lines.emplace_back(AssemblyLine{.mnemonic = words[0]});
    for (const char* suffix : {"_dpp", "_e32", "_e64"}) line.mnemonic.consume_back(suffix);
    for (const StringRef word : drop_begin(words)) add_word(line, word);
  }
  return lines;
}

}  // namespace hipemu::lower
