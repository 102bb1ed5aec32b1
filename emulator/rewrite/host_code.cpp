// Device code is whatever a kernel can reach, and the rest is host code. Going by the qualifiers
// would miss lambdas, constexpr functions and the standard library, which both sides call.
#include "emulator/rewrite/module.hpp"
#include "emulator/rewrite/rewrite.hpp"

namespace hipemu {
namespace {

constexpr std::string_view kDeviceAttributes = " nosanitize_coverage";
// These keep a launcher's branches and switches from turning into arithmetic and tables.
constexpr std::string_view kHostAttributes = R"( optforfuzzing "no-jump-tables"="true")";

bool starts_device_code(const Item& item) {
  // A name with a lambda in it may stand in quotes.
  const std::string_view name = item.name.substr(item.name.starts_with("@\"") ? 2 : 1);
  return name.starts_with("_ZN6hipemu15run_device_code") || item.is_kernel();
}

// Attributes go before the function's attribute group, such as #3.
std::string with_attributes(std::string_view header, std::string_view attributes) {
  std::string text(header);
  const std::size_t group = text.rfind(" #");
  return group != std::string::npos ? text.insert(group, attributes) : text;
}

// Makes a line that defines or calls a function of `shared` name the host's copy. A function's
// address stays the same on both sides.
std::string use_host_copy(std::string_view line, const Symbols& shared) {
  std::string text(line);
  const std::string_view name = first_symbol(line);
  if (!shared.contains(name)) return text;
  const std::size_t end = name.end() - line.begin();
  if (line.substr(end).starts_with('(')) text.insert(name.ends_with('"') ? end - 1 : end, ".host");
  return text;
}

// Two functions cannot share debug information or a COMDAT group, so the copy has neither.
std::string_view without_metadata(std::string_view line) {
  return line.substr(0, line.find(", !"));
}

std::string header_of_copy(std::string header) {
  if (const std::size_t debug = header.rfind(" !dbg "); debug != std::string::npos) {
    header.replace(debug, std::string::npos, " {");
  }
  if (const std::size_t group = header.rfind(" comdat"); group != std::string::npos) {
    header.erase(group, header.find(' ', group + 1) - group);
  }
  // No other file defines the copy.
  constexpr std::string_view kElsewhere = "available_externally";
  if (const std::size_t linkage = header.find(kElsewhere); linkage != std::string::npos) {
    header.replace(linkage, kElsewhere.size(), "linkonce_odr");
  }
  return header;
}

std::string host_function(std::string_view text, const Symbols& shared, bool is_copy) {
  std::string result = with_attributes(use_host_copy(take_line(text), shared), kHostAttributes);
  if (is_copy) result = header_of_copy(std::move(result));
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    result += '\n' + use_host_copy(is_copy ? without_metadata(line) : line, shared);
  }
  return result + '\n';
}

std::string device_function(std::string_view text) {
  const std::string header = with_attributes(take_line(text), kDeviceAttributes);
  return header + '\n' + std::string(text);
}

}  // namespace

std::string separate_host_code(std::string_view text) {
  const Module module(text);
  Symbols entries;
  for (const Item& item : module.items()) {
    if (item.is_function && starts_device_code(item)) entries.insert(item.name);
  }
  const Symbols device = module.reachable({entries.begin(), entries.end()});
  std::vector<std::string_view> host_only;
  for (const Item& item : module.items()) {
    if (item.is_function && !device.contains(item.name)) host_only.push_back(item.name);
  }
  const Symbols host = module.reachable(std::move(host_only), entries);

  Symbols shared;
  for (const Item& item : module.items()) {
    // The labels of a computed goto belong to one function, so that one cannot be copied.
    const bool can_copy = item.is_function && item.text.find(" indirectbr ") == std::string::npos;
    if (can_copy && host.contains(item.name) && device.contains(item.name)) {
      shared.insert(item.name);
    }
  }

  std::string result;
  for (const Item& item : module.items()) {
    if (!item.is_function) {
      result += item.text;
    } else if (!device.contains(item.name)) {
      result += host_function(item.text, shared, false);
    } else {
      result += device_function(item.text);
      if (shared.contains(item.name)) result += host_function(item.text, shared, true);
    }
  }
  return result;
}

}  // namespace hipemu
