// LLVM's inference of address spaces, for a target that names no generic one. A pipeline's text
// cannot ask for that.

#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Scalar/InferAddressSpaces.h>

using namespace llvm;

extern "C" void TrefoilInferAddressSpaces(Function *function, unsigned generic) {
  FunctionAnalysisManager analyses;
  PassBuilder().registerFunctionAnalyses(analyses);
  InferAddressSpacesPass(generic).run(*function, analyses);
}
