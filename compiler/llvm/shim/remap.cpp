// Rewrites every type of a module: pointers change address space, and OpenCL's
// opaque types become pointers.

#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

using namespace llvm;

namespace {

struct Remapper final : ValueMapTypeRemapper {
  ArrayRef<unsigned> spaces;
  unsigned handleSpace;
  DenseMap<Type *, Type *> known;

  Remapper(ArrayRef<unsigned> spaces, unsigned handleSpace)
      : spaces(spaces), handleSpace(handleSpace) {}

  unsigned space(unsigned from) const { return from < spaces.size() ? spaces[from] : from; }

  Type *remapType(Type *type) override {
    if (Type *found = known.lookup(type))
      return found;
    Type *result = rebuild(type);
    return known[type] = result;
  }

  Type *rebuild(Type *type) {
    LLVMContext &context = type->getContext();
    if (type->isTargetExtTy())
      return PointerType::get(context, space(handleSpace));
    if (type->isPointerTy())
      return PointerType::get(context, space(type->getPointerAddressSpace()));

    SmallVector<Type *> parts;
    for (Type *part : type->subtypes())
      parts.push_back(remapType(part));
    if (ArrayRef(parts) == type->subtypes())
      return type;
    if (auto *array = dyn_cast<ArrayType>(type))
      return ArrayType::get(parts[0], array->getNumElements());
    if (auto *vector = dyn_cast<VectorType>(type))
      return VectorType::get(parts[0], vector->getElementCount());
    if (auto *function = dyn_cast<FunctionType>(type))
      return FunctionType::get(parts[0], ArrayRef(parts).drop_front(), function->isVarArg());
    return StructType::get(context, parts, cast<StructType>(type)->isPacked());
  }
};

// Two address spaces may become one, and a cast must change the space.
struct CastRemover final : ValueMaterializer {
  Remapper &types;
  ValueToValueMapTy &values;

  CastRemover(Remapper &types, ValueToValueMapTy &values) : types(types), values(values) {}

  Value *materialize(Value *value) override {
    auto *cast = dyn_cast<ConstantExpr>(value);
    if (!cast || cast->getOpcode() != Instruction::AddrSpaceCast)
      return nullptr;
    Type *type = types.remapType(cast->getType());
    // Null is zero in every space but spir64's private and local ones.
    unsigned space = cast->getType()->getPointerAddressSpace();
    if (cast->getOperand(0)->isNullValue() && space != 0 && space != 3)
      return Constant::getNullValue(type);
    if (type != types.remapType(cast->getOperand(0)->getType()))
      return nullptr;
    return MapValue(cast->getOperand(0), values, RF_NoModuleLevelChanges, &types, this);
  }
};

} // namespace

extern "C" void TrefoilRemapTypes(Module *module, const unsigned *spaces, size_t count,
                                  unsigned handleSpace) {
  Remapper types({spaces, count}, handleSpace);
  ValueToValueMapTy values;
  CastRemover casts(types, values);
  ValueMapper mapper(values, RF_IgnoreMissingLocals | RF_NoModuleLevelChanges, &types, &casts);

  // A global's type is fixed, so each gets a successor that takes over its contents.
  SmallVector<std::pair<GlobalVariable *, GlobalVariable *>> variables;
  for (GlobalVariable &old : module->globals())
    variables.push_back({&old, nullptr});
  for (auto &[old, made] : variables) {
    made = new GlobalVariable(*module, types.remapType(old->getValueType()), old->isConstant(),
                              old->getLinkage(), nullptr, "", nullptr, old->getThreadLocalMode(),
                              types.space(old->getAddressSpace()));
    made->copyAttributesFrom(old);
    made->takeName(old);
    values[old] = made;
  }

  SmallVector<std::pair<Function *, Function *>> functions;
  for (Function &old : *module)
    functions.push_back({&old, nullptr});
  for (auto &[old, made] : functions) {
    auto *type = cast<FunctionType>(types.remapType(old->getFunctionType()));
    made = Function::Create(type, old->getLinkage(), old->getAddressSpace(), "", module);
    made->copyAttributesFrom(old);
    made->copyMetadata(old, 0);
    // takeName would leave an intrinsic without its id.
    std::string name = old->getName().str();
    old->setName("");
    made->setName(name);
    made->splice(made->end(), old);
    for (auto [from, to] : zip(old->args(), made->args()))
      values[&from] = &to;
    values[old] = made;
  }

  for (auto [old, made] : variables)
    if (old->hasInitializer())
      made->setInitializer(mapper.mapConstant(*old->getInitializer()));
  for (auto [old, made] : functions)
    for (Instruction &instruction : instructions(made))
      mapper.remapInstruction(instruction);
  for (auto [old, made] : functions)
    for (Instruction &instruction : make_early_inc_range(instructions(made)))
      if (isa<AddrSpaceCastInst>(instruction) &&
          instruction.getType() == instruction.getOperand(0)->getType()) {
        instruction.replaceAllUsesWith(instruction.getOperand(0));
        instruction.eraseFromParent();
      }

  for (auto [old, made] : variables)
    old->setInitializer(nullptr);
  for (auto [old, made] : variables) {
    old->removeDeadConstantUsers();
    old->eraseFromParent();
  }
  for (auto [old, made] : functions) {
    old->removeDeadConstantUsers();
    old->eraseFromParent();
  }
  // An overloaded intrinsic's name spells out its types.
  for (auto [old, made] : functions)
    if (auto renamed = Intrinsic::remangleIntrinsicFunction(made)) {
      made->replaceAllUsesWith(*renamed);
      made->eraseFromParent();
    }
}
