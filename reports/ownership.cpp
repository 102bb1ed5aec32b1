#include "reports/ownership.hpp"

#include <algorithm>
#include <fstream>

#include "base/error.hpp"
#include "reports/reports.hpp"

namespace gemmgate {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kBytesExamined = 1 << 16;

// How one kind of report is recognized. Folders outlive releases, so never drop an entry here.
struct Signature {
  std::string_view extension;
  /// The file starts with one of these, white space aside, or has been cut off inside one.
  std::vector<std::string_view> openings;
  /// Or it has this text further on, which survives damage to its start.
  std::string_view mark;
};

const Signature& signature_for(const Path& file) {
  static const std::vector<Signature> signatures{
      {.extension = ".json",
       .openings = {R"({"format": "gemmgate.results")"},
       .mark = "\n\"gemmgate_version\": \""},
      {.extension = ".html",
       .openings = {"<!doctype html><html lang=en><head><meta charset=utf-8><meta name=viewport"},
       .mark = "<header class=status"},
      {.extension = ".md",
       .openings = {"### gemmgate gate:", "### gemmgate judge:", "### gemmgate audit:",
                    "### gemmgate bench:", "### gemmgate report:", "### gemmgate mutate:"}},
      {.extension = ".xml",
       .openings = {R"(<?xml version="1.0" encoding="UTF-8"?><testsuites name="gemmgate")"}},
      {.extension = ".lcov", .openings = {"TN:gemmgate"}},
      {.extension = ".csv", .openings = {"m,n,k,plugin,kernel,microseconds,spread,tflops,"}},
  };
  return *std::ranges::find(signatures, file.extension().string(), &Signature::extension);
}

// A crash of the machine can leave a file filled with zero bytes, so those count as blank too.
std::string without_blanks(std::string_view text) {
  std::string result(text);
  std::erase_if(result, [](unsigned char letter) { return letter <= ' '; });
  return result;
}

bool has_signature(std::string_view start, const Signature& signature) {
  const std::string text = without_blanks(start);
  for (const std::string_view opening : signature.openings) {
    const std::string wanted = without_blanks(opening);
    if (text.starts_with(wanted) || wanted.starts_with(text)) return true;
  }
  return !signature.mark.empty() && start.find(signature.mark) != std::string_view::npos;
}

// Results that another program has laid out again can start with any key.
bool reads_as_results(const Path& file) {
  try {
    read_results(file);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Owner owner_of(const Path& file) {
  std::error_code unreachable;
  if (!fs::exists(file, unreachable)) return Owner::kNobody;
  if (!fs::is_regular_file(file, unreachable)) return Owner::kSomeoneElse;
  std::ifstream stream(file, std::ios::binary);
  if (!stream) return Owner::kSomeoneElse;
  std::string start(kBytesExamined, '\0');
  start.resize(stream.read(start.data(), start.size()).gcount());
  const bool ours = has_signature(start, signature_for(file)) ||
                    (file.extension() == ".json" && reads_as_results(file));
  return ours ? Owner::kGemmgate : Owner::kSomeoneElse;
}

Path previous_results_in(const Path& folder) {
  const Path usual = folder / "previous.json";
  return owner_of(usual) == Owner::kSomeoneElse ? folder / "previous.gemmgate.json" : usual;
}

}  // namespace gemmgate
