// Two kinds of loop need the scheduler's help.
//
// A loop that waits on a volatile variable makes no call into the runtime, so it would never let
// the lane or block that it waits for run. It gets a call of loop_poll().
//
// In a loop with a wave-wide operation under a condition, the lanes that skip it would run ahead
// into the next iteration, whose operations come earlier in the program. They get a call of
// loop_rejoin() at the end of the body, where they wait for the others.
#include <algorithm>
#include <optional>
#include <set>

#include "emulator/rewrite/source.hpp"

namespace hipemu {
namespace {

using Names = std::set<std::string_view>;

struct Loop {
  std::size_t first, end;  // The whole statement.
  std::size_t header;      // The ( after `for` or `while`.
  std::size_t body, body_end;
};

std::size_t statement_end(const Source& source, std::size_t first) {
  if (source[first] == "{") return source.skip(first);
  if (source[first] == "do") return source.find(statement_end(source, first + 1), {";"}) + 1;
  if (!source.is_any(first, {"if", "for", "while", "switch"})) return source.find(first, {";"}) + 1;
  const std::size_t end = statement_end(source, source.skip(source.find(first, {"("})));
  return source[first] == "if" && source[end] == "else" ? statement_end(source, end + 1) : end;
}

std::vector<Loop> user_loops(const Source& source) {
  std::vector<Loop> loops;
  std::set<std::size_t> closing_whiles;
  for (std::size_t i = 0; i < source.size(); ++i) {
    if (source.at(i).in_system_header || closing_whiles.contains(i)) continue;
    if (source[i] == "do") {
      const std::size_t keyword = statement_end(source, i + 1);
      closing_whiles.insert(keyword);
      const bool runs_once = source.is_any(keyword + 2, {"0", "false"});
      if (!runs_once) loops.push_back({i, source.skip(keyword + 1), keyword + 1, i + 1, keyword});
    } else if (source.is_any(i, {"for", "while"}) && source[i + 1] == "(") {
      const std::size_t body = source.skip(i + 1);
      const std::size_t end = statement_end(source, body);
      loops.push_back({i, end, i + 1, body, end});
    }
  }
  return loops;
}

bool mentions(const Source& source, std::size_t first, std::size_t end, const Names& names) {
  for (std::size_t i = first; i < end; ++i) {
    if (names.contains(source[i]) && !source[i - 1].starts_with("asm") &&
        !source[i - 1].starts_with("__asm")) {
      return true;
    }
  }
  return false;
}

// Adds the user's functions that mention any of `names`, directly or through each other.
Names with_callers(const Source& source, Names names) {
  for (std::size_t known = 0; known != names.size();) {
    known = names.size();
    for (std::size_t i = 0; i < source.size(); ++i) {
      if (source.at(i).in_system_header || !source.is_name(i) ||
          source.is_any(i, {"if", "for", "while", "switch", "constexpr", "__launch_bounds__"})) {
        continue;
      }
      const bool is_lambda = source.spells(i + 1, "=[");
      if (!is_lambda && source[i + 1] != "(") continue;
      const std::size_t body = source.find(i + 1, {"{", ";", ","});
      if (source[body] == "{" && mentions(source, i + 1, source.skip(body), names)) {
        names.insert(source[i]);
      }
    }
  }
  return names;
}

Names volatile_names(const Source& source) {
  Names names = {"volatile", "__builtin_amdgcn_s_sleep"};
  for (std::size_t i = 0; i < source.size(); ++i) {
    if (source.at(i).in_system_header || source[i] != "volatile" || source[i + 1] == "(") continue;
    const std::size_t end = source.find(i, {";", ",", "=", "[", "(", ">"});
    if (source.is_name(end - 1) && !source.is_any(end, {">", "("})) names.insert(source[end - 1]);
  }
  // A pointer or reference that a cast initializes.
  for (std::size_t i = 0; i < source.size(); ++i) {
    if (!source.at(i).in_system_header && source[i] == "auto" && source[i + 3] == "=" &&
        mentions(source, i, source.find(i, {";"}), {"volatile"})) {
      names.insert(source[i + 2]);
    }
  }
  return names;
}

// WMMA needs no rejoining: it waits for the whole wave in any case.
Names wave_operations(const Source& source) {
  constexpr std::string_view kParts[] = {"__shfl",       "ballot",      "__any",         "__all",
                                         "__activemask", "__match_any", "readfirstlane", "_dpp",
                                         "read_exec",    "_readlane",   "permute",       "permlane",
                                         "ds_swizzle",   "__syncwarp",  "wave_barrier"};
  Names names;
  for (std::size_t i = 0; i < source.size(); ++i) {
    const std::string_view name = source[i];
    if (source.at(i).in_system_header || !name.starts_with("__")) continue;
    const auto has = [&](std::string_view part) { return name.find(part) != name.npos; };
    if (std::ranges::any_of(kParts, has)) names.insert(name);
  }
  return names;
}

// Conservatively: an operation that follows any branch or inner loop in the body.
bool may_diverge(const Source& source, const Loop& loop, const Names& operations,
                 const Names& helpers) {
  std::size_t branch = loop.body;
  while (branch < loop.body_end &&
         !source.is_any(branch, {"if", "?", "for", "while", "switch", "do"})) {
    ++branch;
  }
  return mentions(source, branch, loop.body_end, operations) ||
         mentions(source, loop.body, loop.body_end, helpers);
}

// Where a call runs at the end of each iteration: the step of a `for`, or a `while`'s condition.
struct Hook {
  std::size_t token;
  bool is_step, is_counted;
};

std::optional<Hook> find_hook(const Source& source, const Loop& loop) {
  const std::size_t close = source.at(loop.header).partner;
  if (source[loop.header - 1] == "while") return Hook{loop.header, false, false};
  const std::size_t first = source.find(loop.header + 1, {";"});
  const std::size_t second = source.find(first + 1, {";"});
  if (first >= close || second >= close) return std::nullopt;
  return Hook{second, true, second > first + 1 && second + 1 < close};
}

void add_call(Source& source, const Loop& loop, const Hook& hook, const std::string& call) {
  if (hook.is_step) {
    source.insert_after(hook.token, call + (source[hook.token + 1] == ")" ? "" : ", "));
  } else if (source[loop.first] == "do") {
    source.insert_after(hook.token, call + ", ");
  } else {
    // A `while` becomes a `for`, whose condition may also be a declaration.
    source.replace(loop.first, loop.first + 1, "for");
    source.insert_after(hook.token, "; ");
    source.insert_before(source.at(hook.token).partner, "; " + call);
  }
}

}  // namespace

void rewrite_loops(Source& source) {
  const Names waits = with_callers(source, volatile_names(source));
  const Names operations = wave_operations(source);
  Names helpers = with_callers(source, operations);
  std::erase_if(helpers, [&](std::string_view name) { return operations.contains(name); });

  for (const Loop& loop : user_loops(source)) {
    const auto hook = find_hook(source, loop);
    if (!hook) continue;
    std::string calls;
    // A loop that counts its tries waits only if its condition says so.
    if (hook->is_counted ? mentions(source, source.find(loop.header + 1, {";"}), hook->token, waits)
                         : mentions(source, loop.first, loop.end, waits)) {
      calls = " ::hipemu::loop_poll()";
    }
    if (may_diverge(source, loop, operations, helpers)) {
      calls += calls.empty() ? " ::hipemu::loop_rejoin()" : ", ::hipemu::loop_rejoin()";
    }
    if (!calls.empty()) add_call(source, loop, *hook, calls);
  }
}

}  // namespace hipemu
