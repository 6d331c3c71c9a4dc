#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Function.h>

// Whether it takes too long to visit the whole function for each of its loops.
inline bool hasTooManyLoops(const llvm::LoopInfo &loops, const llvm::Function &function) {
  constexpr size_t few = 32, most = 256, mostVisits = 4'000'000;
  size_t count = loops.getLoopsInPreorder().size();
  return count > most || (count > few && count * function.getInstructionCount() > mostVisits);
}
