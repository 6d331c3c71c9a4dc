// Pipelines as in LLVM's C API, in a time that does not go with the square of a function's size.

#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

using namespace llvm;

namespace {

constexpr unsigned countlessLoops = 256, countlessBlocks = 2000;

// For each variable mem2reg visits all later blocks. This visits only those where it is alive.
void promoteVariables(Function &function) {
  SmallVector<AllocaInst *> variables;
  for (Instruction &instruction : function.getEntryBlock())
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

// Whenever a loop changes, LLVM visits all integers that are computed from its results. The visit
// ends at a floating-point number, so each result is made one for a moment.
// Returns whether the function has that many loops.
bool fenceLoops(Function &function) {
  if (function.size() <= countlessLoops)
    return false;
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  if (loops.getTopLevelLoops().size() <= countlessLoops)
    return false;
  for (Loop *loop : loops) {
    formLCSSARecursively(*loop, dominators, &loops, nullptr);
    SmallVector<BasicBlock *> exits;
    loop->getUniqueExitBlocks(exits);
    for (BasicBlock *exit : exits) {
      IRBuilder<> b(exit, exit->getFirstInsertionPt());
      for (PHINode &result : exit->phis()) {
        Type *type = result.getType();
        if (!type->isIntegerTy(32) && !type->isIntegerTy(64))
          continue;
        Value *real = b.CreateBitCast(&result, type->isIntegerTy(32) ? b.getFloatTy() : b.getDoubleTy());
        Value *fenced = b.CreateBitCast(b.CreateArithmeticFence(real, real->getType()), type);
        result.replaceUsesWithIf(fenced, [&](Use &use) { return use.getUser() != real; });
      }
    }
  }
  return true;
}

// For each loop, this pass looks at the conditions of all before it.
struct KeepLoops : OptPassGate {
  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef pass, StringRef) const override { return pass != "loop-deletion"; }
};

// A program's own fences are around arithmetic, and stay.
void removeFences(Module &module) {
  for (Function &function : module)
    if (function.getIntrinsicID() == Intrinsic::arithmetic_fence)
      for (User *user : make_early_inc_range(function.users()))
        if (isa<BitCastInst, Constant, LoadInst>(user->getOperand(0))) {
          user->replaceAllUsesWith(user->getOperand(0));
          cast<Instruction>(user)->eraseFromParent();
        }
}

} // namespace

// Runs a pipeline on the module, or on only one function of it.
extern "C" LLVMErrorRef TrefoilRunPasses(Module *module, Function *only, const char *passes,
                                         LLVMTargetMachineRef machine) {
  if (only && only->size() > countlessBlocks && StringRef(passes).starts_with("mem2reg"))
    promoteVariables(*only);
  LLVMContext &context = module->getContext();
  OptPassGate &usual = context.getOptPassGate();
  KeepLoops gate;
  if (only ? fenceLoops(*only) : count_if(*module, fenceLoops) > 0)
    context.setOptPassGate(gate);
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = only ? LLVMRunPassesOnFunction(wrap(only), passes, machine, options)
                            : LLVMRunPasses(wrap(module), passes, machine, options);
  LLVMDisposePassBuilderOptions(options);
  context.setOptPassGate(usual);
  removeFences(*module);
  return error;
}
