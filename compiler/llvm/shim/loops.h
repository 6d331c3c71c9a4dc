#pragma once

#include <llvm/Analysis/LoopInfo.h>

// With more loops than this in a function, a time by the square of their number is too long.
constexpr unsigned countlessLoops = 256;

inline bool areCountless(const llvm::LoopInfo &loops) {
  return loops.getLoopsInPreorder().size() > countlessLoops;
}
