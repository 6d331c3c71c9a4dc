// Keeps the built-in functions visible beside a program's overloads of their names.
//
// Clang declares built-in functions only when the lookup of a name finds nothing, so a program's
// own function of that name would hide them all. Including opencl-c.h would mend that too, but
// it costs every build more than a small kernel takes.

#pragma once

#include <clang/AST/Attr.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Sema/Lookup.h>
#include <clang/Sema/Sema.h>
#include <clang/Sema/SemaConsumer.h>

class BuiltinOverloads : public clang::SemaConsumer {
  using Functions = llvm::SmallVector<clang::FunctionDecl *, 0>;

  clang::Sema *sema = nullptr;
  // The built-in functions that are in scope, by name.
  llvm::DenseMap<clang::IdentifierInfo *, Functions> shown;

  void InitializeSema(clang::Sema &parser) override {
    sema = &parser;
    sema->getPreprocessor().setTokenWatcher([this](const clang::Token &token) {
      if (token.isNot(clang::tok::identifier) || !sema->TUScope)
        return;
      // At file scope the name is about to be declared, maybe to replace a built-in function.
      if (sema->CurContext->isTranslationUnit())
        hide(token.getIdentifierInfo());
      else if (!shown.contains(token.getIdentifierInfo()))
        show(token.getIdentifierInfo(), token.getLocation());
    });
  }

  // Empty unless the name now stands for the program's functions at file scope.
  Functions ownOverloads(clang::IdentifierInfo *name) {
    Functions own;
    for (clang::NamedDecl *declaration : sema->IdResolver.decls(name)) {
      if (!declaration->isInIdentifierNamespace(clang::Decl::IDNS_Ordinary))
        continue;
      auto *function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
      if (!function || function->getBuiltinID() || !function->getLexicalDeclContext()->isTranslationUnit())
        return {};
      own.push_back(function);
    }
    return own;
  }

  void show(clang::IdentifierInfo *name, clang::SourceLocation place) {
    Functions own = ownOverloads(name);
    if (own.empty())
      return;
    shown.try_emplace(name);
    clang::LookupResult builtins(*sema, name, place, clang::Sema::LookupOrdinaryName);
    builtins.suppressDiagnostics();
    sema->LookupBuiltin(builtins);
    Functions others;
    for (clang::NamedDecl *found : builtins) {
      auto *builtin = found->getAsFunction();
      auto *twin = llvm::find_if(own, [&](auto *function) { return haveSameParameters(function, builtin); });
      if (twin == own.end())
        others.push_back(builtin);
      // A plain function that takes a built-in one's place is meant for all calls, as in C.
      else if (!(*twin)->hasAttr<clang::OverloadableAttr>())
        return;
    }
    for (clang::FunctionDecl *builtin : others) {
      sema->TUScope->AddDecl(builtin);
      sema->IdResolver.AddDecl(builtin);
    }
    shown[name] = others;
  }

  bool haveSameParameters(clang::FunctionDecl *one, clang::FunctionDecl *other) {
    return llvm::equal(one->parameters(), other->parameters(), [&](auto *left, auto *right) {
      return sema->Context.hasSameUnqualifiedType(left->getType(), right->getType());
    });
  }

  void hide(clang::IdentifierInfo *name) {
    for (clang::FunctionDecl *builtin : shown.lookup(name)) {
      sema->TUScope->RemoveDecl(builtin);
      sema->IdResolver.RemoveDecl(builtin);
    }
    shown.erase(name);
  }
};
