// For each variable mem2reg visits all later blocks. This visits only those where it is alive.

#include <llvm/IR/Function.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

using namespace llvm;

extern "C" void TrefoilPromoteVariables(Function *function) {
  SmallVector<AllocaInst *> variables;
  for (Instruction &instruction : function->getEntryBlock())
    if (auto *variable = dyn_cast<AllocaInst>(&instruction); variable && isAllocaPromotable(variable))
      variables.push_back(variable);
  for (AllocaInst *variable : variables) {
    SmallVector<Instruction *> accesses;
    for (User *user : variable->users())
      if (isa<LoadInst, StoreInst>(user))
        accesses.push_back(cast<Instruction>(user));
    SSAUpdater updater;
    LoadAndStorePromoter(accesses, updater).run(accesses);
  }
}
