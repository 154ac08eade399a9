// Spreads the programs of a grid over a pool of threads.

#include "lib/Runtime/Fibre.h"
#include "lib/Runtime/Symbols.h"
#include "llvm/Support/ThreadPool.h"
#include <atomic>
#include <cstdio>
#include <mutex>
#include <unistd.h>

namespace blockdsl {
namespace {

/// Room for spills and for the C library, beside the kernel's own buffers.
constexpr int64_t kSpareStack = 8 << 20;

struct Launch {
  Entry entry;
  const uint64_t *arguments;
  Grid grid;
  int64_t stackBytes, programs, batch;
  std::atomic<int64_t> next{0};
  std::mutex mutex{};
  std::string reason{};

  void stop(std::string why) {
    std::lock_guard lock(mutex);
    if (reason.empty())
      reason = std::move(why);
    next = programs;
  }
};

struct Worker {
  Fibre fibre;
  Launch *launch;
  int32_t place[6];

  void runPrograms() {
    auto [x, y, z] = launch->grid;
    place[3] = x, place[4] = y, place[5] = z;
    for (int64_t first; (first = launch->next.fetch_add(launch->batch)) < launch->programs;)
      for (int64_t n = first; n < std::min(first + launch->batch, launch->programs); ++n) {
        place[0] = n % x, place[1] = n / x % y, place[2] = n / x / y;
        launch->entry(launch->arguments, place);
      }
  }

  void join(Launch &joined) {
    launch = &joined;
    if (fibre.start(launch->stackBytes + kSpareStack, [this] { runPrograms(); }))
      fibre.resume();
    else
      launch->stop("there is no memory for the kernel's blocks");
  }
};

thread_local Worker worker;

/// A forked child has none of its parent's threads, so each process makes a pool of its own.
llvm::ThreadPoolInterface &pool() {
  static std::mutex mutex;
  static llvm::DefaultThreadPool *threads;
  static pid_t owner;
  std::lock_guard lock(mutex);
  if (owner != getpid()) {
    owner = getpid();
    threads = new llvm::DefaultThreadPool;
  }
  return *threads;
}

} // namespace

Grid currentProgram() { return {worker.place[0], worker.place[1], worker.place[2]}; }

/// Ends the launch. The program's fibre is never resumed.
void failProgram(const char *message) {
  const int32_t *place = worker.place;
  worker.launch->stop(std::string(message) + " in program (" + std::to_string(place[0]) + ", " +
                      std::to_string(place[1]) + ", " + std::to_string(place[2]) + ")");
  worker.fibre.suspend();
}

std::string launchOnCpu(Entry entry, const uint64_t *arguments, Grid grid, int64_t stackBytes,
                        int workers) {
  int64_t programs = int64_t(grid[0]) * grid[1] * grid[2];
  workers = std::max<int64_t>(1, std::min<int64_t>(workers, programs));
  Launch launch{entry, arguments, grid, stackBytes, programs, 1 + programs / (64 * workers)};
  llvm::ThreadPoolTaskGroup helpers(pool());
  for (int i = 1; i < workers; ++i)
    helpers.async([&] { worker.join(launch); });
  worker.join(launch);
  helpers.wait();
  fflush(stdout);
  return launch.reason;
}

void addCpuSymbols(Symbols &symbols) {
  symbols.emplace_back("blockdsl.fail", addressOf(failProgram));
}

} // namespace blockdsl
