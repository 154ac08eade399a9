// The warm path of a launch. Python specialises the first launch with each kind of arguments, and
// leaves a shortcut here for the launches that are like it.

#include "Interpreter.h"
#include "Torch.h"
#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <string_view>

namespace nb = nanobind;
using namespace nb::literals;

namespace {

using Extents = std::array<uint32_t, 3>;
using Words = std::vector<uint64_t>;

/// A kernel that the CUDA driver has loaded.
struct GpuFunction {
  /// The driver's CUlaunchConfig.
  struct Config {
    Extents grid, block;
    uint32_t sharedBytes;
    uintptr_t stream;
    const void *attributes;
    uint32_t attributeCount;
  };
  /// The driver's CUlaunchAttribute, for one that is switched on.
  struct Attribute {
    uint32_t id;
    alignas(8) int32_t value[16] = {1};
  };
  static constexpr size_t kSlotBytes = 8, kTensorMapBytes = 128;

  GpuFunction(uintptr_t cuLaunchKernelEx, uintptr_t handle, uint32_t threads, uint32_t sharedBytes,
              size_t slots, const std::vector<uint32_t> &switchedOn)
      : cuLaunchKernelEx(cuLaunchKernelEx), handle(handle), threads(threads),
        sharedBytes(sharedBytes), slots(slots) {
    for (uint32_t id : switchedOn)
      attributes.push_back({id});
  }

  /// `parameters` holds the slots, and then the tensor maps. Returns the driver's status.
  int start(Extents grid, uintptr_t stream, const void *parameters, size_t bytes) const {
    static thread_local std::vector<const char *> pointers;
    pointers.clear();
    for (size_t at = 0; at < bytes; at += pointers.size() <= slots ? kSlotBytes : kTensorMapBytes)
      pointers.push_back(static_cast<const char *>(parameters) + at);
    uint32_t count = attributes.size();
    Config config{grid, {threads, 1, 1}, sharedBytes, stream, attributes.data(), count};
    auto launch = reinterpret_cast<int (*)(Config *, uintptr_t, void *, void *)>(cuLaunchKernelEx);
    Unlocked unlocked;
    return launch(&config, handle, pointers.data(), nullptr);
  }

  uintptr_t cuLaunchKernelEx, handle;
  uint32_t threads, sharedBytes;
  size_t slots;
  std::vector<Attribute> attributes;
};

/// What it takes to start a kernel that has no tensor maps.
struct DirectStart {
  /// Whether it has started. `slots` are as they were afterwards. This follows `blocks_for` in
  /// python/blockdsl/runtime/grid.py.
  bool start(Extents grid, uintptr_t stream, std::vector<uint64_t> &slots) const {
    size_t own = slots.size();
    if (mostBlocks) {
      uint64_t programs = uint64_t(grid[0]) * grid[1] * grid[2];
      if (programs > INT32_MAX)
        return false;
      slots.insert(slots.end(), grid.begin(), grid.end());
      grid = {std::min<uint32_t>((programs + merged - 1) / merged, mostBlocks), 1, 1};
    }
    int status = function.start(grid, stream, slots.data(), slots.size() * GpuFunction::kSlotBytes);
    slots.resize(own);
    return status == 0;
  }

  GpuFunction function;
  nb::object kernel;
  int32_t device;
  /// `mostBlocks` is 0 if each block runs one program, on the user's grid.
  uint32_t merged, mostBlocks;
};

bool readInteger(PyObject *object, int64_t &number) {
  int overflows = !PyLong_CheckExact(object);
  if (!overflows)
    number = PyLong_AsLongLongAndOverflow(object, &overflows);
  return !overflows;
}

/// The grid, unless it is empty, unusual or wrong.
std::optional<Extents> readGrid(nb::handle grid) {
  if (!PyTuple_CheckExact(grid.ptr()) || size_t(PyTuple_GET_SIZE(grid.ptr()) - 1) > 2)
    return std::nullopt;
  Extents extents{1, 1, 1};
  for (Py_ssize_t axis = 0; axis < PyTuple_GET_SIZE(grid.ptr()); ++axis) {
    int64_t extent;
    if (!readInteger(PyTuple_GET_ITEM(grid.ptr(), axis), extent) || extent < 1 ||
        extent > (axis == 0 ? INT32_MAX : UINT16_MAX))
      return std::nullopt;
    extents[axis] = extent;
  }
  return extents;
}

template <typename Float>
uint64_t bitsOf(Float value) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

/// Null, with an exception pending, if the call fails.
nb::object callPython(nb::handle function, PyObject *const *values, size_t positional,
                      PyObject *keywords = nullptr) {
  return nb::steal(
      orSleep([&] { return PyObject_Vectorcall(function.ptr(), values, positional, keywords); }));
}

nb::object orThrow(nb::object result) {
  if (!result)
    throw nb::python_error();
  return result;
}

/// `all_hold` of python/blockdsl/frontend/dependencies.py.
bool allHold(nb::handle guards) {
  for (Py_ssize_t number = 0; number < PyTuple_GET_SIZE(guards.ptr()); ++number) {
    PyObject *guard = PyTuple_GET_ITEM(guards.ptr(), number);
    nb::object value = callPython(PyTuple_GET_ITEM(guard, 0), nullptr, 0);
    if (!value && !PyErr_ExceptionMatches(PyExc_Exception))
      throw nb::python_error();
    if (!value.is(PyTuple_GET_ITEM(guard, 1))) {
      PyErr_Clear();
      return false;
    }
  }
  return true;
}

/// One launch's arguments. Launches with equal keys run the same compiled kernel, so a key must
/// tell apart all that python/blockdsl/kernels/arguments.py and runtime/spans.py do.
class Reading {
public:
  void addConstant(nb::handle value) {
    int64_t number;
    if (readInteger(value.ptr(), number))
      add(kInteger, number);
    else if (PyFloat_CheckExact(value.ptr()))
      add(kFloat, bitsOf(PyFloat_AS_DOUBLE(value.ptr())));
    else
      add(reinterpret_cast<uintptr_t>(value.ptr()));
  }

  void addOption(nb::handle name, nb::handle value) {
    add(kOption);
    addConstant(name);
    addConstant(value);
  }

  /// Its items follow.
  void addGroup(nb::handle type, uint64_t items) {
    add(kGroup | items << 3);
    addConstant(type);
  }

  void addScalar(nb::handle value) {
    int64_t number;
    if (readInteger(value.ptr(), number)) {
      uint64_t facts = (number == 1) | (number % 16 == 0) << 1 | (number < 0) << 2 |
                       (number == int32_t(number)) << 3 | (number % 8 == 0) << 4 |
                       (number % 4 == 0) << 5;
      add(kInteger, facts);
      values.push_back(number);
    } else if (PyFloat_CheckExact(value.ptr())) {
      add(kFloat);
      values.push_back(bitsOf(float(PyFloat_AS_DOUBLE(value.ptr()))));
    } else {
      addConstant(value);
      values.push_back(value.is(Py_True));
    }
  }

  void addTensor(const DlTensor &tensor, uint64_t elements) {
    uint64_t address = tensor.data + tensor.byteOffset;
    uint64_t facts = (address % 16 == 0) | (elements >= kLargeElements) << 1;
    add(kTensor | facts << 3 | uint64_t(tensor.element) << 5, tensor.device);
    values.push_back(address);

    Span own = elements ? Span{address, address + elements * tensor.elementBytes()} : Span{0, 0};
    for (size_t number = 0; number < spans.size(); ++number)
      if (own.begin < spans[number].end && spans[number].begin < own.end)
        add(kOverlap | (own.begin == spans[number].begin) << 3 | number << 4);
    spans.push_back(own);
  }

  void clear() {
    key.clear();
    values.clear();
    spans.clear();
  }

  /// In the order of the parameters.
  std::vector<PyObject *> arguments;
  Words key;
  /// What the kernel may receive for each run-time argument.
  Words values;

private:
  /// The low three bits of a word that starts an argument. They are 0 in an object's address.
  enum : uint64_t { kInteger = 1, kFloat, kTensor, kOption, kOverlap, kGroup };
  static constexpr uint64_t kLargeElements = uint64_t(1) << 31;

  struct Span {
    uint64_t begin, end;
  };
  std::vector<Span> spans;

  template <typename... Word>
  void add(Word... words) {
    (key.push_back(words), ...);
  }
};

/// A launch's arguments as Python passes them: the grid, those by position, then the keywords'.
struct Call {
  PyObject *const *values;
  Py_ssize_t positional;
  PyObject *keywords;

  Py_ssize_t keywordCount() const { return keywords ? PyTuple_GET_SIZE(keywords) : 0; }
  PyObject *name(Py_ssize_t keyword) const { return PyTuple_GET_ITEM(keywords, keyword); }
  PyObject *value(Py_ssize_t keyword) const { return values[positional + keyword]; }
};

class Shortcuts {
public:
  /// A name, whether it is a compile-time parameter, and its default. That of a parameter that has
  /// none is an object that no shortcut is made for.
  using Parameter = std::tuple<nb::str, bool, nb::object>;

  /// The name of a field of a tensor descriptor, and whether it is a compile-time value.
  using Field = std::tuple<nb::str, bool>;

  Shortcuts(std::vector<Parameter> parameters, size_t mostPositional, nb::object general,
            nb::handle descriptorType, std::vector<Field> descriptorFields)
      : parameters(std::move(parameters)), mostPositional(mostPositional), general(general),
        descriptorType(descriptorType), descriptorFields(std::move(descriptorFields)) {}

  /// The kernel's launch function. Without a shortcut, it passes the call on to `general`.
  static PyObject *launch(PyObject *self, PyObject *const *values, Py_ssize_t positional,
                          PyObject *keywords) try {
    Shortcuts &shortcuts = *nb::inst_ptr<Shortcuts>(self);
    if (nb::object kernel = shortcuts.take({values, positional, keywords}))
      return kernel.release().ptr();
    return callPython(shortcuts.general, values, positional, keywords).release().ptr();
  } catch (nb::python_error &error) {
    error.restore();
    return nullptr;
  }

  /// The shortcut is taken only while `guards` hold. `sources` has, for each slot, the number of
  /// its value among the run-time ones that `read` finds. `kept` holds the objects that are known
  /// by their addresses.
  void add(const TorchAccess &access, nb::tuple arguments, nb::dict options, nb::tuple guards,
           nb::object kept, std::vector<size_t> sources, nb::object launcher,
           std::optional<DirectStart> direct) {
    torch = access;
    Reading reading;
    for (auto [name, value] : options)
      reading.addOption(name, value);
    reading.arguments.assign(&PyTuple_GET_ITEM(arguments.ptr(), 0),
                             &PyTuple_GET_ITEM(arguments.ptr(), 0) + arguments.size());
    if (!torch.isUsable() || !read(reading))
      return;
    // Dropping an object may run Python, so that waits until the map is whole again.
    constexpr size_t kMostShortcuts = 4096;
    decltype(known) dropped;
    if (known.size() >= kMostShortcuts)
      dropped.swap(known);
    auto shortcut = std::make_shared<Shortcut>(Shortcut{sources, launcher, guards, kept, direct});
    known[reading.key].swap(shortcut);
  }

  /// These objects lead back to the kernel that owns this, so the garbage collector has to see
  /// them.
  static int traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self))
      return 0;
    Shortcuts &shortcuts = *nb::inst_ptr<Shortcuts>(self);
    Py_VISIT(shortcuts.general.ptr());
    for (const Parameter &parameter : shortcuts.parameters)
      Py_VISIT(std::get<2>(parameter).ptr());
    for (auto &entry : shortcuts.known) {
      Py_VISIT(entry.second->launcher.ptr());
      Py_VISIT(entry.second->guards.ptr());
      Py_VISIT(entry.second->kept.ptr());
    }
    return 0;
  }

private:
  /// Of sequences in sequences. A list may even hold itself.
  static constexpr int kMostDepth = 4;

  struct Shortcut {
    std::vector<size_t> sources;
    nb::object launcher, guards, kept;
    std::optional<DirectStart> direct;
  };

  /// The kernel that ran, or null if there is no shortcut.
  nb::object take(const Call &call) {
    const char *check = std::getenv("BLOCKDSL_CHECK");
    if (known.empty() || (check && std::string_view(check) == "1"))
      return {};
    // A reading's buffers serve the next launch too. A guard or the grid may start another launch
    // meanwhile, which then finds none to spare. The GIL protects this.
    static Reading *spare;
    std::unique_ptr<Reading> reading(spare ? std::exchange(spare, nullptr) : new Reading);
    nb::object kernel = take(call, *reading);
    if (!spare)
      spare = reading.release();
    return kernel;
  }

  nb::object take(const Call &call, Reading &reading) {
    auto found = bind(call, reading) && read(reading) ? known.find(reading.key) : known.end();
    if (found == known.end())
      return {};
    // Another thread may drop the entry whenever Python runs.
    std::shared_ptr<Shortcut> shortcut = found->second;
    if (!allHold(shortcut->guards))
      return {};
    nb::object grid = nb::borrow(call.values[0]);
    if (PyCallable_Check(grid.ptr())) {
      nb::dict named = byName(call, reading);
      PyObject *argument = named.ptr();
      grid = orThrow(callPython(grid, &argument, 1));
    }

    Words &slots = reading.key;
    slots.clear();
    for (size_t source : shortcut->sources)
      slots.push_back(reading.values[source]);
    size_t bytes = slots.size() * GpuFunction::kSlotBytes;
    const std::optional<DirectStart> &direct = shortcut->direct;
    if (std::optional<Extents> extents = direct ? readGrid(grid) : std::nullopt) {
      uintptr_t stream = torch.currentStream(direct->device);
      if (direct->start(*extents, stream, slots))
        return direct->kernel;
    }
    nb::bytes packed(slots.data(), bytes);
    PyObject *arguments[] = {grid.ptr(), packed.ptr()};
    return orThrow(callPython(shortcut->launcher, arguments, 2));
  }

  /// Starts a reading. A keyword that is not one of the remaining parameters' own name objects
  /// counts as an option, so a mistaken call matches no shortcut.
  bool bind(const Call &call, Reading &reading) const {
    size_t given = call.positional - 1;
    if (given > mostPositional)
      return false;
    reading.clear();
    reading.arguments.assign(call.values + 1, call.values + call.positional);
    for (size_t number = given; number < parameters.size(); ++number)
      reading.arguments.push_back(std::get<2>(parameters[number]).ptr());
    for (Py_ssize_t keyword = 0; keyword < call.keywordCount(); ++keyword) {
      size_t number = given;
      while (number < parameters.size() && !std::get<0>(parameters[number]).is(call.name(keyword)))
        ++number;
      if (number < parameters.size())
        reading.arguments[number] = call.value(keyword);
      else
        reading.addOption(call.name(keyword), call.value(keyword));
    }
    return true;
  }

  /// Fails on an argument that Python must explain.
  bool read(Reading &reading) const {
    for (size_t number = 0; number < parameters.size(); ++number)
      if (!read(reading.arguments[number], std::get<bool>(parameters[number]), 0, reading))
        return false;
    return true;
  }

  /// Reads the values in the order of `_parts` in python/blockdsl/kernels/shortcuts.py.
  bool read(nb::handle value, bool isConstant, int depth, Reading &reading) const {
    if (PyTuple_Check(value.ptr()) || PyList_Check(value.ptr()))
      return depth < kMostDepth && readSequence(value, isConstant, depth + 1, reading);
    if (isConstant) {
      reading.addConstant(value);
    } else if (torch.isTensor(value)) {
      DlTensor tensor;
      uint64_t elements;
      if (!torch.describe(value, tensor, elements))
        return false;
      reading.addTensor(tensor, elements);
    } else if (value.type().is(descriptorType)) {
      return depth < kMostDepth && readDescriptor(value, depth + 1, reading);
    } else {
      reading.addScalar(value);
    }
    return true;
  }

  bool readSequence(nb::handle items, bool isConstant, int depth, Reading &reading) const {
    reading.addGroup(items.type(), PySequence_Fast_GET_SIZE(items.ptr()));
    for (Py_ssize_t number = 0; number < PySequence_Fast_GET_SIZE(items.ptr()); ++number)
      if (!read(PySequence_Fast_GET_ITEM(items.ptr(), number), isConstant, depth, reading))
        return false;
    return true;
  }

  bool readDescriptor(nb::handle descriptor, int depth, Reading &reading) const {
    reading.addGroup(descriptorType, descriptorFields.size());
    for (const auto &[name, isConstant] : descriptorFields)
      if (!read(nb::getattr(descriptor, name), isConstant, depth, reading))
        return false;
    return true;
  }

  nb::dict byName(const Call &call, const Reading &reading) const {
    nb::dict named;
    for (size_t number = 0; number < parameters.size(); ++number)
      named[std::get<0>(parameters[number])] = nb::handle(reading.arguments[number]);
    for (Py_ssize_t keyword = 0; keyword < call.keywordCount(); ++keyword)
      named[nb::handle(call.name(keyword))] = nb::handle(call.value(keyword));
    return named;
  }

  std::vector<Parameter> parameters;
  size_t mostPositional;
  nb::object general;
  nb::handle descriptorType;
  std::vector<Field> descriptorFields;
  TorchAccess torch;
  std::map<Words, std::shared_ptr<Shortcut>> known;
};

} // namespace

void bindLaunches(nb::module_ m) {
  nb::class_<GpuFunction>(m, "GpuFunction")
      .def(nb::init<uintptr_t, uintptr_t, uint32_t, uint32_t, size_t, std::vector<uint32_t>>(),
           "launch"_a, "handle"_a, "threads"_a, "shared_bytes"_a, "slots"_a,
           "attributes"_a = nb::tuple())
      .def("start",
           [](const GpuFunction &function, Extents grid, uintptr_t stream, nb::bytes parameters) {
             return function.start(grid, stream, parameters.data(), parameters.size());
           });
  nb::class_<DirectStart>(m, "DirectStart")
      .def(nb::init<GpuFunction, nb::object, int32_t, uint32_t, uint32_t>());
  nb::class_<TorchAccess>(m, "TorchAccess")
      .def(nb::init<std::array<nb::handle, 2>, nb::capsule, uintptr_t, uintptr_t, uintptr_t>());

  static PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void *>(Shortcuts::traverse)},
                                {0, nullptr}};
  // A plain C function, because nanobind's dispatch would be a tenth of a launch.
  static PyMethodDef launch{
      "launch", reinterpret_cast<PyCFunction>(reinterpret_cast<void *>(Shortcuts::launch)),
      METH_FASTCALL | METH_KEYWORDS, nullptr};
  nb::class_<Shortcuts>(m, "Shortcuts", nb::type_slots(slots))
      .def(nb::init<std::vector<Shortcuts::Parameter>, size_t, nb::object, nb::handle,
                    std::vector<Shortcuts::Field>>(),
           "parameters"_a, "most_positional"_a, "general"_a, "descriptor_type"_a = nb::none(),
           "descriptor_fields"_a = nb::tuple())
      .def_prop_ro("launch",
                   [](nb::handle self) { return nb::steal(PyCFunction_New(&launch, self.ptr())); })
      .def("add", &Shortcuts::add, "torch"_a, "arguments"_a, "options"_a, "guards"_a, "kept"_a,
           "sources"_a, "launcher"_a, "direct"_a.none());
}
