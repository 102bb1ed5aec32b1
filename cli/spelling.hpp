// Finds the word that a misspelt one was meant to be.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gemmgate::cli {

/// The known word that is a slip or two away, or that starts with this one. Empty if there is none.
/// Case and leading dashes do not count.
std::string closest_word(std::string_view word, const std::vector<std::string>& known);

}  // namespace gemmgate::cli
