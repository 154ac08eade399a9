// The extension through which Python reaches the compiler and the host runtime. MLIR's bindings
// load a module of this name by themselves, and call `register_dialects` for every context.

#include "lib/CAPI/Compiler.h"
#include "lib/Runtime/Checker.h"
#include "mlir-c/Diagnostics.h"
#include "mlir-c/Pass.h"
#include "mlir/Bindings/Python/Nanobind.h"
#include "mlir/Bindings/Python/NanobindAdaptors.h"
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

namespace nb = nanobind;
using namespace nb::literals;
using namespace blockdsl;

static void append(MlirStringRef part, void *text) {
  static_cast<std::string *>(text)->append(part.data, part.length);
}

/// What `function` passes to its callback, which is an error message if it fails.
template <typename Function, typename... Arguments>
static std::string collect(Function function, Arguments... arguments) {
  nb::gil_scoped_release unlocked;
  std::string text;
  if (mlirLogicalResultIsFailure(function(arguments..., append, &text)))
    throw std::runtime_error(text);
  return text;
}

/// A diagnostic's severity, then the place and text of itself and of each of its notes.
using Report = std::pair<int, std::vector<std::pair<MlirLocation, std::string>>>;

static MlirLogicalResult keep(MlirDiagnostic diagnostic, void *reports) {
  Report report{mlirDiagnosticGetSeverity(diagnostic), {}};
  for (intptr_t i = -1; i < mlirDiagnosticGetNumNotes(diagnostic); ++i) {
    MlirDiagnostic part = i < 0 ? diagnostic : mlirDiagnosticGetNote(diagnostic, i);
    auto &[place, text] = report.second.emplace_back(mlirDiagnosticGetLocation(part), "");
    mlirDiagnosticPrint(part, append, &text);
  }
  static_cast<std::vector<Report> *>(reports)->push_back(std::move(report));
  return mlirLogicalResultSuccess();
}

static void raiseIfStopped(const std::string &reason) {
  if (!reason.empty())
    throw std::runtime_error(reason);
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
      .def_ro("other_program", &Fault::otherProgram);
  m.def(
      "launch_checked",
      [](uintptr_t entry, std::vector<uint64_t> arguments, Grid grid, int64_t stackBytes,
         std::vector<std::tuple<int64_t, uint64_t, uint64_t, bool>> ranges) {
        std::vector<Storage> storages;
        for (auto [argument, begin, end, isWritten] : ranges)
          storages.push_back({argument, begin, end, isWritten});
        return launchChecked(reinterpret_cast<Entry>(entry), arguments.data(), grid, stackBytes,
                             storages);
      },
      "entry"_a, "arguments"_a, "grid"_a, "stack_bytes"_a, "storages"_a,
      nb::call_guard<nb::gil_scoped_release>());
}

NB_MODULE(_site_initialize_0, m) {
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
    nb::gil_scoped_release unlocked;
    std::vector<Report> reports;
    MlirContext context = mlirOperationGetContext(module);
    auto handler = mlirContextAttachDiagnosticHandler(context, keep, &reports, nullptr);
    bool succeeded = mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(passes, module));
    mlirContextDetachDiagnosticHandler(context, handler);
    return std::pair(succeeded, reports);
  });
  m.def("emit_ptx", [](MlirOperation module) { return collect(blockdslEmitPtx, module); });
  m.def("emit_host_object", [](MlirOperation module) {
    std::string object = collect(blockdslEmitHostObject, module);
    return nb::bytes(object.data(), object.size());
  });
  m.def("describe_host", [] { return collect(blockdslDescribeHost); });
  m.def("load_host_object", [](nb::bytes object) {
    std::string error;
    void *entry = blockdslLoadHostObject({object.c_str(), object.size()}, append, &error);
    raiseIfStopped(error);
    return reinterpret_cast<uintptr_t>(entry);
  });

  m.def(
      "launch_on_cpu",
      [](uintptr_t entry, std::vector<uint64_t> arguments, Grid grid, int64_t stackBytes,
         int workers) {
        raiseIfStopped(launchOnCpu(reinterpret_cast<Entry>(entry), arguments.data(), grid,
                                   stackBytes, workers));
      },
      "entry"_a, "arguments"_a, "grid"_a, "stack_bytes"_a, "workers"_a,
      nb::call_guard<nb::gil_scoped_release>());
  m.def(
      "launch_emulated",
      [](uintptr_t entry, std::vector<uint64_t> arguments, Grid grid, int threads,
         int64_t sharedBytes, int clusterSize, uint64_t seed) {
        raiseIfStopped(launchEmulated(reinterpret_cast<Entry>(entry), arguments.data(), grid,
                                      threads, sharedBytes, clusterSize, seed));
      },
      "entry"_a, "arguments"_a, "grid"_a, "threads"_a, "shared_bytes"_a, "cluster_size"_a, "seed"_a,
      nb::call_guard<nb::gil_scoped_release>());
}
