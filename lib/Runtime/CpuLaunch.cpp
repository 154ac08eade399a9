// Spreads the programs of a grid over a pool of threads.
//
// Each thread starts on a share of neighbouring programs, so that it finds their data in its own
// cache again at the next launch. It then helps with the other shares.
//
// Each thread runs its programs on a fibre. The fibre suspends itself now and then, between
// programs and in their loops, so that the thread can see whether the launch has been stopped.

#include "lib/Runtime/Fibre.h"
#include "lib/Runtime/PollTimer.h"
#include "lib/Runtime/Pool.h"
#include "lib/Runtime/Symbols.h"
#include <atomic>
#include <cstdio>

namespace blockdsl {
namespace {

/// Room for spills and for the C library, beside the kernel's own buffers.
constexpr int64_t kSpareStack = 8 << 20;

/// Each has a cache line to itself.
struct alignas(64) Share {
  std::atomic<int64_t> next;
  int64_t end;
};

struct Launch {
  Entry entry;
  const uint64_t *arguments;
  Grid grid;
  int64_t stackBytes, batch;
  std::vector<Share> shares;
  std::atomic<size_t> helpers{0};
  std::atomic<bool> isStopped{false};
  std::string reason{};

  void stop(std::string why) {
    if (!isStopped.exchange(true))
      reason = std::move(why);
    for (Share &share : shares)
      share.next = share.end;
  }
};

/// One thread's part in a launch.
struct Worker {
  Launch &launch;
  Fibre &fibre;
  PollTimer timer{};
  int32_t place[6]{};

  void poll() {
    if (timer.isDue())
      fibre.suspend();
  }

  void runPrograms(size_t firstShare) {
    auto [x, y, z] = launch.grid;
    place[3] = x, place[4] = y, place[5] = z;
    for (size_t i = 0; i < launch.shares.size(); ++i) {
      Share &share = launch.shares[(firstShare + i) % launch.shares.size()];
      for (int64_t first;
           share.next < share.end && (first = share.next.fetch_add(launch.batch)) < share.end;)
        for (int64_t n = first; n < std::min(first + launch.batch, share.end); ++n) {
          place[0] = n % x, place[1] = n / x % y, place[2] = n / x / y;
          launch.entry(launch.arguments, place);
          poll();
        }
    }
  }
};

thread_local Worker *worker;

void join(Launch &launch, size_t number, llvm::function_ref<void()> whileSuspended) {
  // A thread keeps its stack for the next launch, but a signal's handler may launch meanwhile.
  static thread_local Fibre kept;
  Fibre nested;
  Worker own{launch, worker ? nested : kept};
  Worker *outer = std::exchange(worker, &own);
  if (!own.fibre.start(launch.stackBytes + kSpareStack,
                       [&own, number] { own.runPrograms(number); }))
    launch.stop("there is no memory for the kernel's blocks");
  while (!launch.isStopped && !own.fibre.finished()) {
    own.fibre.resume();
    if (!own.fibre.finished())
      whileSuspended();
  }
  worker = outer;
}

} // namespace

Grid currentProgram() { return {worker->place[0], worker->place[1], worker->place[2]}; }

/// Ends the launch. The program's fibre is never resumed.
void failProgram(const char *message) {
  const int32_t *place = worker->place;
  worker->launch.stop(std::string(message) + " in program (" + std::to_string(place[0]) + ", " +
                      std::to_string(place[1]) + ", " + std::to_string(place[2]) + ")");
  worker->fibre.suspend();
}

std::string launchOnCpu(Entry entry, const uint64_t *arguments, Grid grid, int64_t stackBytes,
                        int workers, bool inOrder, const IsInterrupted &isInterrupted) {
  int64_t programs = int64_t(grid[0]) * grid[1] * grid[2];
  workers = std::max<int64_t>(1, std::min<int64_t>(workers, programs));
  Launch launch{entry,
                arguments,
                grid,
                stackBytes,
                1 + programs / (64 * workers),
                std::vector<Share>(inOrder ? 1 : workers)};
  int64_t count = launch.shares.size();
  for (int64_t i = 0; i < count; ++i) {
    launch.shares[i].next = programs / count * i;
    launch.shares[i].end = i + 1 < count ? programs / count * (i + 1) : programs;
  }
  auto askCaller = [&] {
    if (isInterrupted && !launch.isStopped && isInterrupted())
      launch.stop(kInterrupted);
  };
  runWithHelpers(
      workers - 1, [&] { join(launch, ++launch.helpers, [] {}); },
      [&] { join(launch, 0, askCaller); }, askCaller);
  fflush(stdout);
  return launch.reason;
}

static void pollInLoop() { worker->poll(); }

void addCpuSymbols(Symbols &symbols) {
  symbols.emplace_back("blockdsl.fail", addressOf(failProgram));
  symbols.emplace_back("blockdsl.poll", addressOf(pollInLoop));
}

} // namespace blockdsl
