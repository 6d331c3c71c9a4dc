// Runs Clang in this process. clang.rs is the other side.

#include "dialect.h"
#include "overloads.h"
#include "reflection.h"

#include <clang/AST/Attr.h>
#include <clang/AST/Decl.h>
#include <clang/AST/Expr.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Lex/Preprocessor.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/VirtualFileSystem.h>

using namespace llvm;

namespace {

enum class Kind : uint32_t { Absent, Folder, File, TooLarge };

struct Found {
  Kind kind;
  const char *contents;
  size_t size;
  uint64_t id[2];
};

struct Host {
  void *state;
  Found (*find)(void *state, const char *path, size_t size);
  void (*log)(void *state, const char *text, size_t size);
  void (*read_clock)(void *state);
  void (*declare)(void *state, bool isArgument, const char *fields, size_t size);
};

class HostFile : public vfs::File {
  vfs::Status found;
  StringRef contents;

public:
  HostFile(vfs::Status found, StringRef contents) : found(found), contents(contents) {}

  ErrorOr<vfs::Status> status() override { return found; }
  ErrorOr<std::unique_ptr<MemoryBuffer>> getBuffer(const Twine &name, int64_t, bool, bool) override {
    return MemoryBuffer::getMemBufferCopy(contents, name);
  }
  std::error_code close() override { return {}; }
};

// Clang sees only what the host shows it, so the host knows all that a result depends on.
class HostFileSystem : public vfs::FileSystem {
  Host host;

  ErrorOr<HostFile> find(const Twine &twine) {
    std::string path = twine.str();
    Found found = host.find(host.state, path.data(), path.size());
    if (found.kind == Kind::Absent)
      return std::make_error_code(std::errc::no_such_file_or_directory);
    if (found.kind == Kind::TooLarge)
      return std::make_error_code(std::errc::file_too_large);
    auto type = found.kind == Kind::File ? sys::fs::file_type::regular_file
                                         : sys::fs::file_type::directory_file;
    return HostFile({path, {found.id[0], found.id[1]}, {}, 0, 0, found.size, type, sys::fs::all_read},
                    {found.contents, found.size});
  }

public:
  explicit HostFileSystem(Host host) : host(host) {}

  ErrorOr<vfs::Status> status(const Twine &path) override {
    auto file = find(path);
    return file ? file->status() : file.getError();
  }
  ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const Twine &path) override {
    auto file = find(path);
    if (!file)
      return file.getError();
    return std::make_unique<HostFile>(*file);
  }
  vfs::directory_iterator dir_begin(const Twine &, std::error_code &error) override {
    error = std::make_error_code(std::errc::not_supported);
    return {};
  }
  std::error_code setCurrentWorkingDirectory(const Twine &) override {
    return std::make_error_code(std::errc::not_supported);
  }
  // Relative paths stay relative.
  ErrorOr<std::string> getCurrentWorkingDirectory() const override { return "."; }
};

class ClockWatcher : public clang::PPCallbacks {
  Host host;

public:
  explicit ClockWatcher(Host host) : host(host) {}

  void MacroExpands(const clang::Token &token, const clang::MacroDefinition &, clang::SourceRange,
                    const clang::MacroArgs *) override {
    StringRef name = token.getIdentifierInfo()->getName();
    if (name == "__DATE__" || name == "__TIME__")
      host.read_clock(host.state);
  }
};

// Clang drops the body of a plain `inline` function that is also `noinline`.
class KeepInlineBodies : public clang::ASTConsumer {
  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (clang::Decl *declaration : group)
      if (auto *function = dyn_cast<clang::FunctionDecl>(declaration); function && function->isInlined())
        function->dropAttr<clang::NoInlineAttr>();
    return true;
  }
};

// Visits a statement, and then all that lies within it, the bodies of blocks included.
void walk(clang::Stmt *statement, function_ref<void(clang::Stmt *)> visit) {
  if (!statement)
    return;
  visit(statement);
  if (auto *block = dyn_cast<clang::BlockExpr>(statement))
    walk(block->getBody(), visit);
  for (clang::Stmt *child : statement->children())
    walk(child, visit);
}

// Clang turns a 0 that is compared with a queue, or assigned to one, into a null pointer, and
// then crashes on it. In an initialiser it uses the right cast.
class MendNullQueues : public clang::ASTConsumer {
  static void mend(clang::Stmt *statement) {
    auto *cast = dyn_cast<clang::CastExpr>(statement);
    if (cast && cast->getCastKind() == clang::CK_NullToPointer && cast->getType()->isQueueT())
      cast->setCastKind(clang::CK_ZeroToOCLOpaqueType);
  }

  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (clang::Decl *declaration : group) {
      auto *variable = dyn_cast<clang::VarDecl>(declaration);
      walk(variable ? variable->getInit() : declaration->getBody(), mend);
    }
    return true;
  }
};

// Clang refuses a 0 in a list of events without a word, and then crashes on what is left of it.
class ReportEventLists : public clang::ASTConsumer {
  clang::DiagnosticsEngine &diagnostics;

  void report(clang::Stmt *statement) {
    if (isa<clang::RecoveryExpr>(statement) && !diagnostics.hasErrorOccurred())
      diagnostics.Report(statement->getBeginLoc(),
                         diagnostics.getCustomDiagID(clang::DiagnosticsEngine::Error,
                                                     "cannot compile this; in a list of events, write 0 as '(event_t)0'"));
  }

  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (clang::Decl *declaration : group)
      walk(declaration->getBody(), [this](clang::Stmt *statement) { report(statement); });
    return true;
  }

public:
  explicit ReportEventLists(clang::DiagnosticsEngine &diagnostics) : diagnostics(diagnostics) {}
};

// Parses in the GPU's dialect.
class DialectAction : public clang::ASTFrontendAction {
  bool BeginInvocation(clang::CompilerInstance &compiler) override {
    compiler.setTarget(new DialectTarget(compiler));
    return true;
  }

  void ExecuteAction() override {
    hideUnusableBuiltins(getCompilerInstance().getPreprocessor());
    ASTFrontendAction::ExecuteAction();
  }
};

// Notes in each function that is only declared where it is first called, for the linker's error.
class CallLocator {
  clang::CodeGenerator &generator;
  const clang::SourceManager &sources;
  DenseMap<const clang::Decl *, Function *> undefined;

  void locate(const clang::Stmt *statement) {
    auto *call = dyn_cast<clang::CallExpr>(statement);
    auto *callee = call && call->getDirectCallee() ? call->getDirectCallee()->getCanonicalDecl() : nullptr;
    if (Function *function = undefined.lookup(callee)) {
      function->addFnAttr("trefoil-called-at", sources.getExpansionLoc(call->getExprLoc()).printToString(sources));
      undefined.erase(callee);
    }
  }

public:
  CallLocator(clang::CodeGenerator &generator, const clang::SourceManager &sources)
      : generator(generator), sources(sources) {}

  void run(Module &module) {
    // Clang declares the built-in functions implicitly.
    for (Function &function : module)
      if (auto *declaration = generator.GetDeclForMangledName(function.getName()))
        if (function.isDeclaration() && !declaration->isImplicit())
          undefined[declaration->getCanonicalDecl()] = &function;
    for (Function &function : module)
      if (auto *declaration = generator.GetDeclForMangledName(function.getName()); declaration && !undefined.empty())
        walk(declaration->getBody(), [this](clang::Stmt *statement) { locate(statement); });
  }
};

// Generates IR and runs nothing on it.
class Generate : public DialectAction {
  LLVMContext &context;
  Host host;
  clang::CodeGenerator *generator = nullptr;

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance &compiler,
                                                        StringRef file) override {
    compiler.getPreprocessor().addPPCallbacks(std::make_unique<ClockWatcher>(host));
    auto owned = clang::CreateLLVMCodeGen(compiler, file, context);
    generator = owned.get();
    std::vector<std::unique_ptr<clang::ASTConsumer>> consumers;
    consumers.push_back(std::make_unique<BuiltinOverloads>());
    consumers.push_back(std::make_unique<KeepInlineBodies>());
    consumers.push_back(std::make_unique<MendNullQueues>());
    consumers.push_back(std::make_unique<ReportEventLists>(compiler.getDiagnostics()));
    consumers.push_back(std::move(owned));
    return std::make_unique<clang::MultiplexConsumer>(std::move(consumers));
  }

  void EndSourceFileAction() override {
    clang::CompilerInstance &compiler = getCompilerInstance();
    if ((module = generator->ReleaseModule())) {
      module->setTargetTriple(Triple(compiler.getTargetOpts().Triple));
      CallLocator(*generator, compiler.getSourceManager()).run(*module);
      locateAssembly(*module, compiler.getSourceManager(), Triple(compiler.getFrontendOpts().AuxTriple).isNVPTX());
    }
  }

public:
  std::unique_ptr<Module> module;

  Generate(LLVMContext &context, Host host) : context(context), host(host) {}
};

// C99 expects another file to define a plain `inline` function. Kernels' authors do not.
void defineInlineFunctions(Module &module) {
  for (Function &function : module)
    if (function.hasAvailableExternallyLinkage())
      function.setLinkage(GlobalValue::InternalLinkage);
}

// C++ puts its inline functions and templates into groups for a linker, which no GPU's has.
void dropComdats(Module &module) {
  for (GlobalObject &object : module.global_objects())
    object.setComdat(nullptr);
  module.getComdatSymbolTable().clear();
}

// Only parses.
class Reflect : public DialectAction {
  Host host;

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance &, StringRef) override {
    std::vector<std::unique_ptr<clang::ASTConsumer>> consumers;
    consumers.push_back(std::make_unique<BuiltinOverloads>());
    consumers.push_back(std::make_unique<KernelDescriber>([this](bool isArgument, const std::string &fields) {
      host.declare(host.state, isArgument, fields.data(), fields.size());
    }));
    return std::make_unique<clang::MultiplexConsumer>(std::move(consumers));
  }

public:
  explicit Reflect(Host host) : host(host) {}
};

// Returns false if the log has errors.
bool run(clang::FrontendAction &action, ArrayRef<const char *> arguments, Host host) {
  std::string log;
  raw_string_ostream stream(log);
  clang::CompilerInstance compiler;
  compiler.setVirtualFileSystem(makeIntrusiveRefCnt<HostFileSystem>(host));
  compiler.setVerboseOutputStream(nulls());
  clang::TextDiagnosticPrinter printer(stream, compiler.getDiagnosticOpts());

  // The arguments have a say in how diagnostics work, and can cause some.
  compiler.createDiagnostics(&printer, false);
  bool succeeded = clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), arguments,
                                                             compiler.getDiagnostics());
  if (succeeded) {
    compiler.createDiagnostics(&printer, false);
    succeeded = compiler.ExecuteAction(action);
  }
  host.log(host.state, log.data(), log.size());
  return succeeded;
}

} // namespace

// Returns null if the log has errors.
extern "C" LLVMModuleRef trefoil_clang_compile(LLVMContextRef context, const char *const *arguments,
                                               size_t count, const Host *host) {
  Generate action(*unwrap(context), *host);
  if (!run(action, {arguments, count}, *host) || !action.module)
    return nullptr;
  defineInlineFunctions(*action.module);
  dropComdats(*action.module);
  return wrap(action.module.release());
}

extern "C" bool trefoil_clang_reflect(const char *const *arguments, size_t count, const Host *host) {
  Reflect action(*host);
  return run(action, {arguments, count}, *host);
}
