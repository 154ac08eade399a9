// The extension through which Python reaches the compiler and the host runtime. MLIR's bindings
// load a module of this name by themselves, and call `register_dialects` for every context.

#include "lib/CAPI/Compiler.h"
#include "lib/Runtime/Launch.h"
#include "mlir/Bindings/Python/Nanobind.h"
#include "mlir/Bindings/Python/NanobindAdaptors.h"
#include <nanobind/stl/array.h>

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

static void raiseIfStopped(const std::string &reason) {
  if (!reason.empty())
    throw std::runtime_error(reason);
}

NB_MODULE(_site_initialize_0, m) {
  m.def("register_dialects", [](MlirDialectRegistry registry) { blockdslRegister(registry); });
  m.def("pointer_type", [](MlirType pointee) {
    MlirType type = blockdslPointerTypeGet(pointee);
    if (mlirTypeIsNull(type))
      throw nb::value_error("memory cannot hold this type");
    return type;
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
