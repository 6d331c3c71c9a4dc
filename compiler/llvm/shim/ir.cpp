// What LLVM's C API lacks. src/shim.rs declares these functions.

#include <llvm-c/Core.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Signals.h>
#include <llvm/Transforms/Utils/Cloning.h>

using namespace llvm;

extern "C" {

void TrefoilMendDebugInfo(Function *function);

bool TrefoilInlineCall(CallBase *call) {
  TrefoilMendDebugInfo(call->getCalledFunction());
  if (call->getCalledFunction()->getSubprogram() && !call->getDebugLoc())
    TrefoilMendDebugInfo(call->getFunction());
  InlineFunctionInfo info;
  return InlineFunction(*call, info, false, nullptr, false).isSuccess();
}

void TrefoilOperandBits(Function *function, Instruction *const *users, size_t count, bool isSigned,
                        unsigned *bits) {
  AssumptionCache assumptions(*function);
  DominatorTree dominators(*function);
  const DataLayout &layout = function->getDataLayout();
  for (size_t at = 0; at < count; at++)
    for (Value *operand : users[at]->operands()) {
      unsigned own = isSigned
          ? ComputeMaxSignificantBits(operand, layout, &assumptions, users[at], &dominators)
          : computeKnownBits(operand, layout, &assumptions, users[at], &dominators).countMaxActiveBits();
      bits[at] = std::max(bits[at], own);
    }
}

void TrefoilLinkNeeded(Module *module, Module *other) {
  Linker::linkModules(*module, std::unique_ptr<Module>(other), Linker::LinkOnlyNeeded);
}

char *TrefoilProducer(const char *bitcode, size_t size) {
  auto producer = expectedToOptional(getBitcodeProducerString({StringRef(bitcode, size), ""}));
  return LLVMCreateMessage(producer.value_or("").c_str());
}

char *TrefoilDemangle(const char *symbol) { return LLVMCreateMessage(demangle(symbol).c_str()); }

Function *TrefoilCloneFunction(Function *function) {
  ValueToValueMapTy map;
  return CloneFunction(function, map);
}

bool TrefoilIsSameOperation(Instruction *one, Instruction *other) { return one->isSameOperationAs(other); }

void TrefoilCopyAttributes(Function *to, Function *from) { to->copyAttributesFrom(from); }

void TrefoilCopyFunctionAttributes(Function *to, Function *from) {
  to->addFnAttrs(AttrBuilder(to->getContext(), from->getAttributes().getFnAttrs()));
}

// Returns null for any other constant. The host is little-endian, as all targets are.
MemoryBuffer *TrefoilPlainBytes(Constant *constant, const DataLayout *layout) {
  if (auto *data = dyn_cast<ConstantDataSequential>(constant))
    return MemoryBuffer::getMemBufferCopy(data->getRawDataValues()).release();
  if (!isa<ConstantInt, ConstantFP>(constant))
    return nullptr;
  auto *real = dyn_cast<ConstantFP>(constant);
  APInt bits = real ? real->getValue().bitcastToAPInt() : constant->getUniqueInteger();
  unsigned size = layout->getTypeStoreSize(constant->getType());
  // A vector of this class is a splat.
  bits = constant->getType()->isVectorTy() ? APInt::getSplat(8 * size, bits) : bits.zext(8 * size);
  return MemoryBuffer::getMemBufferCopy({reinterpret_cast<const char *>(bits.getRawData()), size}).release();
}

Value *TrefoilConstantBase(Value *address, const DataLayout *layout, int64_t *offset) {
  while (auto *step = dyn_cast<ConstantExpr>(address)) {
    APInt distance(64, 0);
    auto *gep = dyn_cast<GEPOperator>(step);
    if (step->getOpcode() == Instruction::Add && isa<ConstantInt>(step->getOperand(1)))
      distance = step->getOperand(1)->getUniqueInteger();
    else if (gep ? !gep->accumulateConstantOffset(*layout, distance) : !step->isCast())
      break;
    *offset += distance.getSExtValue();
    address = step->getOperand(0);
  }
  return address;
}

// LLVM runs its handlers in the order in which they were added.
void TrefoilOnCrash(void (*callback)()) {
  auto call = [](void *callback) { reinterpret_cast<void (*)()>(callback)(); };
  sys::AddSignalHandler(call, reinterpret_cast<void *>(callback));
  sys::PrintStackTraceOnErrorSignal("trefoil-cc");
}

void TrefoilDeleteBody(Function *function) { function->deleteBody(); }

void TrefoilMoveBody(Function *to, Function *from) {
  to->splice(to->end(), from);
  to->setSubprogram(from->getSubprogram());
  from->setSubprogram(nullptr);
}

BasicBlock *TrefoilSplitBlock(Instruction *first) {
  return first->getParent()->splitBasicBlock(first);
}

void TrefoilSetType(Value *value, Type *type) { value->mutateType(type); }

void TrefoilDropPoisonFlags(Instruction *instruction) {
  instruction->dropPoisonGeneratingAnnotations();
}

void TrefoilKeepOnlyAliasMetadata(Instruction *to, Instruction *from) {
  AAMDNodes nodes = from->getAAMetadata();
  to->dropUnknownNonDebugMetadata();
  if (to->mayReadOrWriteMemory())
    to->setAAMetadata(nodes);
}

void TrefoilAskToUnroll(Instruction *latch, unsigned count) {
  LLVMContext &context = latch->getContext();
  Constant *times = ConstantInt::get(Type::getInt32Ty(context), count);
  MDNode *hint = MDNode::get(
      context, {MDString::get(context, "llvm.loop.unroll.count"), ConstantAsMetadata::get(times)});
  MDNode *id = MDNode::getDistinct(context, {nullptr, hint});
  id->replaceOperandWith(0, id);
  latch->setMetadata(LLVMContext::MD_loop, id);
}

// LLVM's own function can only add flags.
void TrefoilClearFastMath(Instruction *instruction) {
  instruction->copyFastMathFlags(FastMathFlags());
}

bool TrefoilHasSideEffects(Instruction *instruction) { return instruction->mayHaveSideEffects(); }

bool TrefoilReadsMemory(Instruction *instruction) { return instruction->mayReadFromMemory(); }

void TrefoilExpandConstantUsers(Constant *constant) {
  convertUsersOfConstantsToInstructions({constant});
  constant->removeDeadConstantUsers();
}

Function *TrefoilDeclareIntrinsic(Module *module, unsigned id, Type *result, Type **parameters,
                                  size_t count) {
  return Intrinsic::getOrInsertDeclaration(module, id, result, {parameters, count});
}

const char *TrefoilIntrinsicBaseName(unsigned id, size_t *length) {
  StringRef name = Intrinsic::getBaseName(id);
  *length = name.size();
  return name.data();
}

MDNode *TrefoilGlobalMetadata(GlobalObject *global, unsigned kind) {
  return global->getMetadata(kind);
}

bool TrefoilIntrinsicWidens(unsigned id) { return isTriviallyVectorizable(id); }

bool TrefoilIntrinsicOperandStaysScalar(unsigned id, unsigned operand) {
  return isVectorIntrinsicWithScalarOpAtArg(id, operand, nullptr);
}

const char *TrefoilSyncScopeName(Instruction *instruction, size_t *length) {
  StringRef name = *instruction->getContext().getSyncScopeName(*getAtomicSyncScopeID(instruction));
  *length = name.size();
  return name.data();
}
}
