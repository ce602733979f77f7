#pragma once

#include "runtime/calls.hpp"

#define CULPRIT_UNPACK(...) __VA_ARGS__

/// A wrapper that only times its call. `parameters` and `arguments` are lists in parentheses.
#define CULPRIT_WRAP_PLAIN(family, op, target, result, name, parameters, arguments)      \
  CULPRIT_WRAP(result, name, CULPRIT_UNPACK parameters) {                                \
    return observe(family, CULPRIT_HERE, {op, static_cast<std::uint64_t>(target)},       \
                   [&](Call&) { return CULPRIT_REAL(name)(CULPRIT_UNPACK arguments); }); \
  }
