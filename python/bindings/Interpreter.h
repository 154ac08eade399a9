// Native work among Python's threads: it runs without the GIL, and survives a fork or an exit.
//
// Once the interpreter is finalising, Python ends a daemon thread that asks for the GIL with
// `pthread_exit`. That unwinds the stack, which aborts in a `noexcept` frame, and elsewhere drops
// references without the GIL. So such a thread sleeps here instead, until the process has ended.

#ifndef BLOCKDSL_BINDINGS_INTERPRETER_H
#define BLOCKDSL_BINDINGS_INTERPRETER_H

#include "mlir/Bindings/Python/Nanobind.h"
#include <atomic>
#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

/// Calls `function`, which may take the GIL, and must hold nothing that has a destructor.
template <typename Function>
auto orSleep(Function function) try {
  return function();
} catch (abi::__forced_unwind &) {
  for (;;)
    pause();
}

/// The threads that are inside the compiler's library, and those that run a kernel on the host. A
/// thread joins while it has the GIL and leaves before it asks for it, so whoever has the GIL can
/// wait for a count to reach zero.
inline std::atomic<int> compiling, launching;
inline std::atomic<bool> isExiting;

/// Releases the GIL for its lifetime.
class Unlocked {
public:
  explicit Unlocked(std::atomic<int> *count = nullptr) : count(count) { release(); }
  ~Unlocked() { acquire(); }

  /// Runs Python's signal handlers. Gives true if one raised an exception, which is then pending.
  bool checkSignals() {
    acquire();
    hasRaised = hasRaised || orSleep(PyErr_CheckSignals) != 0;
    release();
    return hasRaised;
  }

private:
  void release() {
    if (count)
      ++*count;
    state = PyEval_SaveThread();
  }

  void acquire() {
    if (count)
      --*count;
    orSleep([&] { PyEval_RestoreThread(state); });
  }

  std::atomic<int> *count;
  PyThreadState *state;
  bool hasRaised = false;
};

/// A child would inherit the locks that a compilation holds inside LLVM, and an exit would destroy
/// LLVM's globals under it. So both wait. An exit also stops the launches on the host.
inline void guardForkAndExit() {
  static auto waitFor = [](std::atomic<int> &count) {
    while (count > 0)
      usleep(1000);
  };
  pthread_atfork([] { waitFor(compiling); }, nullptr, [] { launching = 0; });
  Py_AtExit([] {
    isExiting = true;
    waitFor(compiling);
    waitFor(launching);
  });
}

#endif // BLOCKDSL_BINDINGS_INTERPRETER_H
