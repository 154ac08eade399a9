// Spreads the programs of a grid over a pool of threads.
//
// Each thread runs its programs on a fibre. The fibre suspends itself now and then, between
// programs and in their loops, so that the thread can see whether the launch has been stopped.

#include "lib/Runtime/Fibre.h"
#include "lib/Runtime/PollTimer.h"
#include "lib/Runtime/Symbols.h"
#include "llvm/Support/ThreadPool.h"
#include <atomic>
#include <condition_variable>
#include <cstdio>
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
  std::atomic<bool> isStopped{false};
  std::string reason{};

  void stop(std::string why) {
    if (!isStopped.exchange(true))
      reason = std::move(why);
    next = programs;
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

  void runPrograms() {
    auto [x, y, z] = launch.grid;
    place[3] = x, place[4] = y, place[5] = z;
    for (int64_t first; (first = launch.next.fetch_add(launch.batch)) < launch.programs;)
      for (int64_t n = first; n < std::min(first + launch.batch, launch.programs); ++n) {
        place[0] = n % x, place[1] = n / x % y, place[2] = n / x / y;
        launch.entry(launch.arguments, place);
        poll();
      }
  }
};

thread_local Worker *worker;

void join(Launch &launch, llvm::function_ref<void()> whileSuspended) {
  // A thread keeps its stack for the next launch, but a signal's handler may launch meanwhile.
  static thread_local Fibre kept;
  Fibre nested;
  Worker own{launch, worker ? nested : kept};
  Worker *outer = std::exchange(worker, &own);
  if (!own.fibre.start(launch.stackBytes + kSpareStack, [&own] { own.runPrograms(); }))
    launch.stop("there is no memory for the kernel's blocks");
  while (!launch.isStopped && !own.fibre.finished()) {
    own.fibre.resume();
    if (!own.fibre.finished())
      whileSuspended();
  }
  worker = outer;
}

/// A forked child has none of its parent's threads, so each process makes a pool of its own.
llvm::ThreadPoolInterface &pool() {
  struct Pool {
    pid_t owner = getpid();
    llvm::DefaultThreadPool threads;
  };
  static std::atomic<Pool *> shared;
  Pool *known = shared;
  if (known && known->owner == getpid())
    return known->threads;
  auto fresh = std::make_unique<Pool>();
  return shared.compare_exchange_strong(known, fresh.get()) ? fresh.release()->threads
                                                            : known->threads;
}

/// Counts the pool's threads that take part in a launch. One that wakes after the last program has
/// begun is turned away, so a short launch does not wait for it.
class Helpers {
public:
  void help(Launch &launch) {
    if (!change([&] { return !isClosed && ++busy; }))
      return;
    join(launch, [] {});
    change([&] { return --busy; });
    idle.notify_one();
  }

  void close(llvm::function_ref<void()> whileWaiting) {
    // Their last programs mostly end sooner than a sleeping thread would wake.
    constexpr std::chrono::microseconds kSpin{200};
    change([&] { return isClosed = true; });
    for (auto end = std::chrono::steady_clock::now() + kSpin;
         busy > 0 && std::chrono::steady_clock::now() < end;)
      std::this_thread::yield();
    while (!isIdleWithin(PollTimer::kPeriod))
      whileWaiting();
  }

private:
  bool change(llvm::function_ref<bool()> action) {
    std::lock_guard lock(mutex);
    return action();
  }
  bool isIdleWithin(std::chrono::milliseconds time) {
    std::unique_lock lock(mutex);
    return idle.wait_for(lock, time, [&] { return busy == 0; });
  }

  std::mutex mutex;
  std::condition_variable idle;
  std::atomic<int> busy{0};
  bool isClosed = false;
};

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
                        int workers, const IsInterrupted &isInterrupted) {
  int64_t programs = int64_t(grid[0]) * grid[1] * grid[2];
  workers = std::max<int64_t>(1, std::min<int64_t>(workers, programs));
  Launch launch{entry, arguments, grid, stackBytes, programs, 1 + programs / (64 * workers)};
  auto askCaller = [&] {
    if (isInterrupted && !launch.isStopped && isInterrupted())
      launch.stop(kInterrupted);
  };
  auto helpers = std::make_shared<Helpers>();
  for (int i = 1; i < workers; ++i)
    pool().async([helpers, &launch] { helpers->help(launch); });
  join(launch, askCaller);
  helpers->close(askCaller);
  fflush(stdout);
  return launch.reason;
}

static void pollInLoop() { worker->poll(); }

void addCpuSymbols(Symbols &symbols) {
  symbols.emplace_back("blockdsl.fail", addressOf(failProgram));
  symbols.emplace_back("blockdsl.poll", addressOf(pollInLoop));
}

} // namespace blockdsl
