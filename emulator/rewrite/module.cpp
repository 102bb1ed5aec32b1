#include "emulator/rewrite/module.hpp"

#include <algorithm>

namespace hipemu {

std::string_view first_symbol(std::string_view text) {
  const std::size_t at = text.find('@');
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at);
  if (!text.starts_with("@\"")) return text.substr(0, text.find_first_of(" ,()]\n"));
  return text.substr(0, std::min(text.find('"', 2), text.size()) + 1);
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

bool Item::refers_to(std::string_view part) const {
  return std::ranges::any_of(references, [&](std::string_view symbol) {
    return symbol.find(part) != std::string_view::npos;
  });
}

Module::Module(std::string_view text) {
  while (!text.empty()) {
    Item item = {.is_function = text.starts_with("define ")};
    const std::string_view ending = item.is_function ? "\n}\n" : "\n";
    item.text = text.substr(0, std::min(text.find(ending), text.size()) + ending.size());
    text.remove_prefix(item.text.size());
    if (item.is_function || item.text.starts_with('@')) {
      item.name = first_symbol(item.text);
      definitions_[item.name] = items_.size();
      for (std::string_view symbol = item.name;;) {
        symbol = first_symbol(item.text.substr(symbol.end() - item.text.begin()));
        if (symbol.empty()) break;
        item.references.push_back(symbol);
      }
    }
    items_.push_back(std::move(item));
  }
}

Symbols Module::reachable(std::vector<std::string_view> roots, const Symbols& excluded) const {
  Symbols found;
  while (!roots.empty()) {
    const std::string_view name = roots.back();
    roots.pop_back();
    const auto definition = definitions_.find(name);
    if (definition == definitions_.end() || excluded.contains(name)) continue;
    if (!found.insert(name).second) continue;
    const std::vector<std::string_view>& references = items_[definition->second].references;
    roots.insert(roots.end(), references.begin(), references.end());
  }
  return found;
}

}  // namespace hipemu
