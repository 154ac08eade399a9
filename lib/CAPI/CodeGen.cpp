// Hands a module in the LLVM dialect to LLVM, for PTX or for host code.

#include "lib/Analysis/Target.h"
#include "lib/CAPI/Compiler.h"
#include "lib/Runtime/Launch.h"
#include "lib/Target/Libdevice.h"
#include "lib/Workarounds/Llvm.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include <mutex>
#include <pthread.h>

using namespace llvm;

static void initializeTargets() {
  static std::once_flag once;
  std::call_once(once, [] {
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    blockdsl::limitJumpThreading();
    blockdsl::unrollAsAtO3();
  });
}

static MlirLogicalResult deliver(Expected<std::string> product, MlirStringCallback out,
                                 void *userData) {
  bool made = bool(product);
  std::string text = made ? std::move(*product) : toString(product.takeError());
  out(wrap(StringRef(text)), userData);
  return wrap(success(made));
}

static Expected<std::string> compile(mlir::Operation *op, TargetMachine &machine,
                                     StringRef pipeline, CodeGenFileType product) {
  LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<Module> module = mlir::translateModuleToLLVMIR(op, context);
  if (!module)
    return createStringError("the module is not in the LLVM dialect");
  module->setTargetTriple(machine.getTargetTriple());
  module->setDataLayout(machine.createDataLayout());
  if (Error error = blockdsl::linkLibdevice(*module))
    return error;

  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager optimizer;
  if (Error error = builder.parsePassPipeline(optimizer, pipeline))
    return error;
  optimizer.run(*module, modules);
  for (Function &function : *module)
    if (machine.getTargetTriple().isNVPTX()) {
      blockdsl::keepWrappingLoopsRolled(function);
      blockdsl::completeLastWaits(function);
    } else {
      blockdsl::scalarizeOneLaneStores(function);
    }

  SmallString<0> code;
  raw_svector_ostream stream(code);
  legacy::PassManager generator;
  if (machine.addPassesToEmitFile(generator, stream, nullptr, product))
    return createStringError("LLVM cannot generate code for this target");
  generator.run(*module);
  return std::string(code);
}

/// ptxas knows no escapes in a file's name, and refuses all but ASCII.
static void sanitizeFileNames(mlir::Operation *op) {
  auto clean = [](mlir::StringAttr name) {
    std::string text = name.str();
    std::replace_if(
        text.begin(), text.end(), [](char c) { return !isPrint(c) || c == '"' || c == '\\'; }, '_');
    return mlir::StringAttr::get(name.getContext(), text);
  };
  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement([&](mlir::LLVM::DIFileAttr file) {
    return mlir::LLVM::DIFileAttr::get(file.getContext(), clean(file.getName()),
                                       clean(file.getDirectory()));
  });
  replacer.recursivelyReplaceElementsIn(op, false, true, false);
}

static Expected<std::string> emitPtx(mlir::Operation *op) {
  const blockdsl::Chip &chip = mlir::block::chipOf(op);
  auto kernels = mlir::SymbolTable::lookupSymbolIn(op, "kernels");
  if (!chip.isGpu() || !kernels)
    return createStringError("the module has not been lowered for a GPU");
  sanitizeFileNames(kernels);
  Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  // For chips after Hopper, LLVM would choose instructions such as `add.f32x2`, which no GPU has
  // run for us. So they get Hopper's, under their own heading.
  StringRef written = chip.has(blockdsl::Tma) ? "sm_90a" : chip.architecture;
  std::unique_ptr<TargetMachine> machine(target->createTargetMachine(
      triple, written, "+ptx86", {}, std::nullopt, std::nullopt, CodeGenOptLevel::Default));
  auto ptx = compile(kernels, *machine, "default<O2>", CodeGenFileType::AssemblyFile);
  if (ptx) {
    std::string heading = (".version 8.6\n.target " + written).str();
    ptx->replace(ptx->find(heading), heading.size(),
                 (".version " + chip.ptxVersion + "\n.target " + chip.architecture).str());
    *ptx = blockdsl::shiftForHighWords(*ptx);
  }
  return ptx;
}

/// The code is in vectors already, so it only needs tidying. The parts of an unrolled kernel are
/// mostly alike, and each kind is compiled once.
static constexpr char kHostPipeline[] =
    "mergefunc,function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,reassociate,"
    "loop-mssa(loop-rotate,licm),early-cse,simplifycfg,adce)";

static Expected<std::string> emitHostObject(mlir::Operation *op) {
  auto builder = orc::JITTargetMachineBuilder::detectHost();
  if (!builder)
    return builder.takeError();
  // An emulated thread spends its time in the runtime, so only the time to compile it matters.
  bool emulated = bool(mlir::block::annotation::launch.on(op));
  builder->setCodeGenOptLevel(emulated ? CodeGenOptLevel::None : CodeGenOptLevel::Default);
  builder->setRelocationModel(Reloc::PIC_).setCodeModel(CodeModel::Small);
  auto machine = builder->createTargetMachine();
  if (!machine)
    return machine.takeError();
  return compile(op, **machine, emulated ? "function(sroa)" : kHostPipeline,
                 CodeGenFileType::ObjectFile);
}

namespace {

/// The host objects in this process. Each has a library of its own, as all share their names.
class HostLinker {
public:
  /// Kernels may run until the process ends, so the linker is never destroyed.
  static HostLinker &get() {
    static HostLinker *linker = new HostLinker;
    return *linker;
  }

  Expected<void *> load(StringRef object) {
    std::lock_guard lock(mutex);
    if (Error error = jit ? Error::success() : start())
      return error;
    auto library = jit->createJITDylib(std::to_string(loaded++));
    if (!library)
      return library.takeError();
    if (Error error = jit->addObjectFile(*library, MemoryBuffer::getMemBufferCopy(object)))
      return error;
    auto entry = jit->lookup(*library, blockdsl::kEntryName);
    if (!entry)
      return entry.takeError();
    libraries[entry->toPtr<void *>()] = &*library;
    return entry->toPtr<void *>();
  }

  void unload(void *entry) {
    std::lock_guard lock(mutex);
    if (orc::JITDylib *library = libraries.lookup(entry)) {
      libraries.erase(entry);
      consumeError(jit->getExecutionSession().removeJITDylib(*library));
    }
  }

private:
  /// A forked child must not inherit the lock from a thread that it lacks.
  HostLinker() {
    auto unlock = [] { get().mutex.unlock(); };
    pthread_atfork([] { get().mutex.lock(); }, unlock, unlock);
  }

  Error start() {
    auto created = orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create();
    if (!created)
      return created.takeError();
    jit = std::move(*created);
    orc::SymbolMap symbols;
    for (auto &[name, address] : blockdsl::runtimeSymbols())
      symbols[jit->mangleAndIntern(name)] = {orc::ExecutorAddr::fromPtr(address),
                                             JITSymbolFlags::Exported};
    return jit->getProcessSymbolsJITDylib()->define(absoluteSymbols(symbols));
  }

  std::mutex mutex;
  std::unique_ptr<orc::LLJIT> jit;
  DenseMap<void *, orc::JITDylib *> libraries;
  int64_t loaded = 0;
};

} // namespace

MlirLogicalResult blockdslEmitPtx(MlirOperation module, MlirStringCallback out, void *userData) {
  initializeTargets();
  return deliver(emitPtx(unwrap(module)), out, userData);
}

MlirLogicalResult blockdslEmitHostObject(MlirOperation module, MlirStringCallback out,
                                         void *userData) {
  initializeTargets();
  return deliver(emitHostObject(unwrap(module)), out, userData);
}

MlirLogicalResult blockdslDescribeHost(MlirStringCallback out, void *userData) {
  SmallVector<std::string> words;
  for (auto &feature : sys::getHostCPUFeatures())
    if (feature.second)
      words.push_back(feature.first().str());
  sort(words);
  words.insert(words.begin(), {sys::getProcessTriple(), sys::getHostCPUName().str()});
  return deliver(join(words, " "), out, userData);
}

void *blockdslLoadHostObject(MlirStringRef object, MlirStringCallback error, void *userData) {
  initializeTargets();
  Expected<void *> entry = HostLinker::get().load(unwrap(object));
  if (entry)
    return *entry;
  deliver(entry.takeError(), error, userData);
  return nullptr;
}

void blockdslUnloadHostObject(void *entry) { HostLinker::get().unload(entry); }
