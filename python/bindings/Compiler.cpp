// The extension through which Python reaches the compiler and the host runtime. MLIR's bindings
// load a module of this name by themselves, and call `register_dialects` for every context.

#include "lib/CAPI/Compiler.h"
#include "Interpreter.h"
#include "lib/Runtime/Checker.h"
#include "lib/Runtime/OpenMp.h"
#include "mlir-c/Diagnostics.h"
#include "mlir-c/Pass.h"
#include "mlir/Bindings/Python/Nanobind.h"
#include "mlir/Bindings/Python/NanobindAdaptors.h"
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <sys/syscall.h>

namespace nb = nanobind;
using namespace nb::literals;
using namespace blockdsl;

static void append(MlirStringRef part, void *text) {
  static_cast<std::string *>(text)->append(part.data, part.length);
}

/// What `function` passes to its callback, which is an error message if it fails.
template <typename Function, typename... Arguments>
static std::string collect(Function function, Arguments... arguments) {
  Unlocked unlocked(&compiling);
  std::string text;
  if (mlirLogicalResultIsFailure(function(arguments..., append, &text)))
    throw std::runtime_error(text);
  return text;
}

/// A diagnostic's severity, its facts, and the place and text of itself and of each of its notes.
using Parts = std::vector<std::pair<MlirLocation, std::string>>;
using Report = std::tuple<int, std::optional<MlirAttribute>, Parts>;

static MlirLogicalResult keep(MlirDiagnostic diagnostic, void *reports) {
  Parts parts;
  for (intptr_t i = -1; i < mlirDiagnosticGetNumNotes(diagnostic); ++i) {
    MlirDiagnostic part = i < 0 ? diagnostic : mlirDiagnosticGetNote(diagnostic, i);
    auto &[place, text] = parts.emplace_back(mlirDiagnosticGetLocation(part), "");
    mlirDiagnosticPrint(part, append, &text);
  }
  MlirAttribute facts = blockdslDiagnosticFacts(diagnostic);
  static_cast<std::vector<Report> *>(reports)->emplace_back(
      mlirDiagnosticGetSeverity(diagnostic),
      mlirAttributeIsNull(facts) ? std::nullopt : std::optional(facts), std::move(parts));
  return mlirLogicalResultSuccess();
}

static void raiseIfStopped(const std::string &reason) {
  if (!reason.empty())
    throw std::runtime_error(reason);
}

namespace {

/// An object file that is linked into this process for as long as this lives.
struct HostCode {
  explicit HostCode(nb::bytes object) {
    std::string error;
    entry = reinterpret_cast<Entry>(
        blockdslLoadHostObject({object.c_str(), object.size()}, append, &error));
    raiseIfStopped(error);
  }
  HostCode(const HostCode &) = delete;
  ~HostCode() { blockdslUnloadHostObject(reinterpret_cast<void *>(entry)); }

  Entry entry;
};

} // namespace

/// Runs `launch` without the GIL. An exception from a signal's handler stops it, as for Ctrl-C.
template <typename Launch>
static auto interruptibly(Launch launch) {
  // Python runs handlers only in its main thread, which is the one with the process's own id.
  bool handlesSignals = syscall(SYS_gettid) == getpid();
  auto result = [&] {
    Unlocked unlocked(&launching);
    return launch([&] { return isExiting || (handlesSignals && unlocked.checkSignals()); });
  }();
  if (PyErr_Occurred())
    throw nb::python_error();
  return result;
}

void bindLaunches(nb::module_ m);
void bindLayouts(nb::module_ m);

static void bindChecker(nb::module_ &m) {
  nb::class_<Fault>(m, "Fault")
      .def_ro("kind", &Fault::kind)
      .def_ro("message", &Fault::message)
      .def_ro("site", &Fault::site)
      .def_ro("element", &Fault::element)
      .def_ro("program", &Fault::program)
      .def_ro("argument", &Fault::argument)
      .def_ro("address", &Fault::address)
      .def_ro("other_site", &Fault::otherSite)
      .def_ro("other_element", &Fault::otherElement)
      .def_ro("other_program", &Fault::otherProgram)
      .def_ro("other_argument", &Fault::otherArgument);
  using Axes = decltype(View::axes);
  m.def(
      "launch_checked",
      [](const HostCode &code, std::vector<uint64_t> arguments, Grid grid, int64_t stackBytes,
         std::vector<std::tuple<int64_t, uint64_t, uint64_t, bool>> ranges,
         std::vector<std::tuple<int64_t, uint64_t, uint64_t, Axes>> elements) {
        std::vector<Storage> storages;
        for (auto [argument, begin, end, isWritten] : ranges)
          storages.push_back({argument, begin, end, isWritten});
        Views views;
        for (auto [argument, begin, pieceBytes, axes] : elements)
          views.emplace_back(argument, View{begin, pieceBytes, axes});
        return interruptibly([&](const IsInterrupted &isInterrupted) {
          return launchChecked(code.entry, arguments.data(), grid, stackBytes, storages, views,
                               isInterrupted);
        });
      },
      "code"_a, "arguments"_a, "grid"_a, "stack_bytes"_a, "storages"_a, "views"_a);
}

NB_MODULE(_site_initialize_0, m) {
  guardForkAndExit();
  bindLayouts(m.def_submodule("layout"));
  bindLaunches(m);
  bindChecker(m);
  m.def("register_dialects", [](MlirDialectRegistry registry) { blockdslRegister(registry); });
  m.def("pointer_type", [](MlirType pointee) {
    MlirType type = blockdslPointerTypeGet(pointee);
    if (mlirTypeIsNull(type))
      throw nb::value_error("memory cannot hold this type");
    return type;
  });

  // Unlike `PassManager.run`, this lets other threads compile meanwhile. MLIR's handlers for
  // Python need the GIL, so the diagnostics are returned instead.
  m.def("run_passes", [](MlirPassManager passes, MlirOperation module) {
    Unlocked unlocked(&compiling);
    std::vector<Report> reports;
    MlirContext context = mlirOperationGetContext(module);
    auto handler = mlirContextAttachDiagnosticHandler(context, keep, &reports, nullptr);
    bool succeeded = mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(passes, module));
    mlirContextDetachDiagnosticHandler(context, handler);
    return std::pair(succeeded, reports);
  });
  m.def("describe_kernel", [](MlirOperation module) { return blockdslDescribeKernel(module); });
  m.def("emit_ptx", [](MlirOperation module) { return collect(blockdslEmitPtx, module); });
  m.def("emit_host_object", [](MlirOperation module) {
    std::string object = collect(blockdslEmitHostObject, module);
    return nb::bytes(object.data(), object.size());
  });
  m.def("describe_host", [] { return collect(blockdslDescribeHost); });
  nb::class_<HostCode>(m, "HostCode", nb::is_weak_referenceable()).def(nb::init<nb::bytes>());

  m.def("cores_of_bound_team", coresOfBoundTeam);
  m.def(
      "launch_on_cpu",
      [](const HostCode &code, std::vector<uint64_t> arguments, Grid grid, int64_t stackBytes,
         int workers, bool inOrder) {
        raiseIfStopped(interruptibly([&](const IsInterrupted &isInterrupted) {
          return launchOnCpu(code.entry, arguments.data(), grid, stackBytes, workers, inOrder,
                             isInterrupted);
        }));
      },
      "code"_a, "arguments"_a, "grid"_a, "stack_bytes"_a, "workers"_a, "in_order"_a);
  m.def(
      "launch_emulated",
      [](const HostCode &code, std::vector<uint64_t> arguments, Grid grid, int threads,
         int64_t sharedBytes, int clusterSize, uint64_t seed) {
        raiseIfStopped(interruptibly([&](const IsInterrupted &isInterrupted) {
          return launchEmulated(code.entry, arguments.data(), grid, threads, sharedBytes,
                                clusterSize, seed, isInterrupted);
        }));
      },
      "code"_a, "arguments"_a, "grid"_a, "threads"_a, "shared_bytes"_a, "cluster_size"_a, "seed"_a);
}
