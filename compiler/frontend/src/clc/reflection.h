// Describes kernels' arguments and variables from Clang's syntax tree.
#pragma once

#include <clang/AST/ASTConsumer.h>
#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/Decl.h>

class KernelDescriber : public clang::ASTConsumer {
public:
  // Gets the fields of clang.rs's Declaration, separated by tabs.
  using Report = std::function<void(bool isArgument, const std::string &fields)>;

  explicit KernelDescriber(Report report) : report(report) {}

  void HandleTranslationUnit(clang::ASTContext &unit) override {
    context = &unit;
    for (clang::Decl *declaration : unit.getTranslationUnitDecl()->decls()) {
      auto *kernel = llvm::dyn_cast<clang::FunctionDecl>(declaration);
      if (!kernel || !kernel->isFirstDecl())
        continue;
      kernel = kernel->getDefinition() ? kernel->getDefinition() : kernel->getMostRecentDecl();
      if (!kernel->hasAttr<clang::DeviceKernelAttr>())
        continue;
      for (clang::ParmVarDecl *argument : kernel->parameters())
        describe(*kernel, *argument, true);
      for (clang::Decl *inner : kernel->decls())
        if (inner->getKind() == clang::Decl::Var)
          describe(*kernel, *llvm::cast<clang::VarDecl>(inner), false);
    }
  }

private:
  Report report;
  clang::ASTContext *context = nullptr;

  void describe(const clang::FunctionDecl &kernel, const clang::VarDecl &variable, bool isArgument) {
    clang::QualType type = variable.getType();
    std::string space = "private";
    if (type->isImageType() || type->isPipeType())
      space = "global";
    else if (isArgument && type->isPointerType())
      space = spaceOf(type->getPointeeType());
    else if (!isArgument)
      space = spaceOf(type);
    report(isArgument, kernel.getNameAsString() + '\t' + variable.getNameAsString() + '\t' +
                           spell(type) + '\t' + access(type) + '\t' + space + '\t' +
                           spell(type.getCanonicalType()));
  }

  static std::string spaceOf(clang::QualType type) {
    std::string name = clang::Qualifiers::getAddrSpaceAsString(type.getAddressSpace());
    return name.empty() ? "private" : llvm::StringRef(name).ltrim('_').str();
  }

  std::string access(clang::QualType type) const {
    if (auto *pipe = type->getAs<clang::PipeType>())
      return pipe->isReadOnly() ? "read_only" : "write_only";
    if (!type->isImageType())
      return "none";
    // Such as "__read_only image2d_t".
    llvm::StringRef name = type->castAs<clang::BuiltinType>()->getName(context->getPrintingPolicy());
    return name.split(' ').first.ltrim('_').str();
  }

  // As OpenCL C programs write it, without qualifiers.
  std::string spell(clang::QualType qualified) const {
    using namespace clang;
    const Type *type = qualified.getTypePtr();
    if (auto *alias = llvm::dyn_cast<TypedefType>(type))
      return alias->getDecl()->getNameAsString();
    if (type->isPointerType())
      return spell(type->getPointeeType()) + '*';
    if (auto *pipe = type->getAs<PipeType>())
      return "pipe " + spell(pipe->getElementType());
    if (auto *atomic = type->getAs<AtomicType>())
      return "atomic_" + spell(atomic->getValueType());
    if (auto *vector = type->getAs<VectorType>())
      return spell(vector->getElementType()) + std::to_string(vector->getNumElements());
    if (auto *array = context->getAsConstantArrayType(qualified)) {
      std::string element = spell(array->getElementType());
      return element.insert(std::min(element.find('['), element.size()),
                            '[' + std::to_string(array->getZExtSize()) + ']');
    }
    std::string text = qualified.getUnqualifiedType().getAsString(context->getPrintingPolicy());
    llvm::StringRef name = text;
    if (type->isImageType())
      return name.split(' ').second.str();
    name.consume_front("signed ");
    return name.consume_front("unsigned ") ? 'u' + name.str() : name.str();
  }
};
